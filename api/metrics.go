package api

import (
	"context"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"verbatim/internal/chat"
)

// metrics holds what is counted per request. The scheduler's figures are read at each scrape.
type metrics struct {
	registry                       *prometheus.Registry
	requests, failures             *prometheus.CounterVec
	promptTokens, completionTokens prometheus.Counter
	wait, prefillRate, decodeRate  prometheus.Histogram
}

func newMetrics(models host) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own := prometheus.WrapRegistererWithPrefix("verbatim_", registry)
	own.MustRegister(schedulerCollector{models})
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(own).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, lowest float64) prometheus.Histogram {
		return promauto.With(own).NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(lowest, 2, 17)})
	}
	return &metrics{
		registry:         registry,
		requests:         counter("requests_total", "Requests that have ended.", "route", "status"),
		failures:         counter("request_errors_total", "Requests that failed, before or during a stream.", "code"),
		promptTokens:     counter("prompt_tokens_total", "Prompt tokens of ended requests, cached ones included.").WithLabelValues(),
		completionTokens: counter("completion_tokens_total", "Tokens generated for ended requests.").WithLabelValues(),
		wait:             histogram("time_to_first_token_seconds", "Time from a request's arrival to its first token.", 0.01),
		prefillRate:      histogram("prompt_tokens_per_second", "A request's uncached prompt tokens over its time to first token.", 1),
		decodeRate:       histogram("completion_tokens_per_second", "A request's rate of tokens after the first.", 0.25),
	}
}

func (m *metrics) handler() gin.HandlerFunc {
	return gin.WrapH(promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
}

func (m *metrics) observe(c *gin.Context, report *chat.Report) {
	m.requests.WithLabelValues(routeOf(c), strconv.Itoa(c.Writer.Status())).Inc()
	if report.Err != nil {
		m.failures.WithLabelValues(string(report.Err.Kind)).Inc()
	}
	m.promptTokens.Add(float64(report.Prompt))
	m.completionTokens.Add(float64(report.Completion))
	if report.Completion > 0 {
		m.wait.Observe(report.Wait().Seconds())
		m.prefillRate.Observe(report.PrefillRate())
	}
	if rate := report.DecodeRate(); rate > 0 {
		m.decodeRate.Observe(rate)
	}
}

// schedulerCollector reports one reading of the figures of all models together.
type schedulerCollector struct{ models host }

// Describe promises nothing, since the models may change.
func (schedulerCollector) Describe(chan<- *prometheus.Desc) {}

func (s schedulerCollector) Collect(samples chan<- prometheus.Metric) {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	plain := func(kind prometheus.ValueType, name, help string, value int64) {
		samples <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), kind, float64(value))
	}
	byTier := func(kind prometheus.ValueType, name, help string, values map[string]int64) {
		for tier, value := range values {
			samples <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{"tier"}, nil), kind, float64(value), tier)
		}
	}
	stats := s.models.Stats(context.Background())
	plain(gauge, "sequences_running", "Sequences that are being evaluated.", int64(stats.Running))
	plain(gauge, "sequences_waiting", "Sequences, or requests to embed, in the queue.", int64(stats.Waiting))
	plain(gauge, "pool_capacity_tokens", "Tokens that the KV pool can hold.", int64(stats.PoolCells))
	plain(gauge, "pool_used_tokens", "Tokens in the KV pool, idle cache included.", int64(stats.PoolUsed))
	plain(counter, "pictures_encoded_total", "Pictures that the projector had to encode.", stats.Encoded)
	plain(counter, "preemptions_total", "Times that a sequence had to wait for room in the pool.", stats.Preempted)
	plain(counter, "evaluated_prompt_tokens_total", "Prompt tokens that no cache held.", stats.Read)
	plain(counter, "draft_tokens_total", "Tokens guessed ahead.", stats.Drafted)
	plain(counter, "draft_accepted_tokens_total", "Guessed tokens that the model confirmed.", stats.Accepted)
	byTier(counter, "cache_hit_tokens_total", "Prompt tokens that came from a cache.",
		map[string]int64{"pool": stats.FromPool, "ram": stats.FromRAM, "disk": stats.FromDisk})
	byTier(gauge, "cache_bytes", "Size of the prompts kept outside the pool.", map[string]int64{"ram": stats.RAMBytes, "disk": stats.DiskBytes})
	for _, model := range stats.Models {
		ofModel := func(kind prometheus.ValueType, name, help string, value int) {
			label := strings.ToValidUTF8(model.Name, "\uFFFD") // a file's name need not be
			samples <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{"model"}, nil), kind, float64(value), label)
		}
		loaded := 0
		if model.Loaded {
			loaded = 1
		}
		ofModel(gauge, "model_loaded", "Whether a model is ready in memory.", loaded)
		ofModel(counter, "model_loads_total", "Times that a model was loaded.", model.Loads)
		ofModel(counter, "model_failures_total", "Workers that died or could not load their model.", model.Failures)
	}
}
