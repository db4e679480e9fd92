package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"verbatim/internal/chat/constraint"
	"verbatim/internal/chat/prompt"
	"verbatim/internal/vision"
	"verbatim/models"
	"verbatim/runtime"
	"verbatim/tokenizer/vocab"
	"verbatim/toolparsers"
)

// Config describes the one model that a service serves.
type Config struct {
	Name        string
	Info        *models.Info // only for listings
	Kind        models.Kind
	ContextSize int
	Slots       int // only for listings
	Vocabulary  *vocab.Vocabulary
	Scheduler   *runtime.Scheduler
	Pictures    *vision.Reader // nil for a model that does not see

	Architecture string
	// Template is the source of the chat template. ToolTemplate, if set, replaces it for requests with tools.
	Template, ToolTemplate string
	ToolParser             string                     // a format's name, or empty to detect it
	Variables              map[string]json.RawMessage // for the template, unless a request sets them
	ThinkingBudget         *int                       // for a request that has none; nil for no limit
	Sampling               Sampling                   // what the model's makers recommend
	System                 string                     // for a conversation that does not begin with its own
	MaxTokens              *int                       // for a request that has no limit of its own
	HideSchema             bool                       // an answer's schema is not shown to the model
	Stop                   []string                   // for a request that has none
	KeepAlive              time.Duration              // the silence after which a reply yields KeepAlive

	Width          int // of the vectors of a model that embeds
	RerankTemplate string
}

// Service answers the requests of all dialects. It is safe for concurrent use.
type Service struct {
	config           Config
	plain, withTools *prompt.Dialogue
	constraints      *constraint.Compiler
	account          *account
	endTokens        []Token
	aborted          context.Context
	abort            func()
}

// New returns a service, or says what is wrong with the template or the parser's name.
func New(config Config) (*Service, error) {
	config.KeepAlive = cmp.Or(config.KeepAlive, 10*time.Second)
	s := &Service{config: config, account: newAccount()}
	s.aborted, s.abort = context.WithCancel(context.Background())
	if config.Kind != models.Generative {
		return s, nil
	}
	s.constraints = constraint.NewCompiler(config.Vocabulary)
	for token := range Token(config.Vocabulary.Size()) {
		if config.Vocabulary.IsEnd(token) {
			s.endTokens = append(s.endTokens, token)
		}
	}
	var err error
	s.plain, err = s.newDialogue(config.Template)
	if err != nil {
		return nil, err
	}
	s.withTools = s.plain
	if config.ToolTemplate != "" {
		s.withTools, err = s.newDialogue(config.ToolTemplate)
	}
	return s, err
}

func (s *Service) newDialogue(source string) (*prompt.Dialogue, error) {
	vocabulary := s.config.Vocabulary
	template, err := prompt.Compile(source, vocabulary.Piece(vocabulary.BOS), vocabulary.Piece(vocabulary.EOS))
	if err != nil {
		return nil, fmt.Errorf("the chat template does not compile (--chat-template-file replaces it): %w", err)
	}
	model := template.Model(s.config.Variables)
	model.Architecture = s.config.Architecture
	model.HasToken = vocabulary.HasSpecial
	for _, token := range s.endTokens {
		model.EndTokens = append(model.EndTokens, vocabulary.Piece(token))
	}
	return template.Dialogue(func() (toolparsers.Format, error) {
		if s.config.ToolParser == "" {
			return toolparsers.Detect(model), nil
		}
		return toolparsers.ByName(s.config.ToolParser, model)
	})
}

// Name is the model's name in replies.
func (s *Service) Name() string { return s.config.Name }

// ContextSize is the most tokens of a prompt and its reply, or of one input to embed.
func (s *Service) ContextSize() int { return s.config.ContextSize }

// Info describes the model's file. It may be nil.
func (s *Service) Info() *models.Info { return s.config.Info }

// KeepAlive is the silence after which a stream should get a keep-alive.
func (s *Service) KeepAlive() time.Duration { return s.config.KeepAlive }

// Features are what a model's template and vocabulary let it do.
type Features struct {
	Template, System        string
	Tools, Thinking, Infill bool
	BOS, EOS                string
	Slots                   int
	Sampling                runtime.Sampling // of a request that sets none
	MaxTokens               *int
}

// Features needs no scheduler.
func (s *Service) Features() Features {
	if s.config.Kind != models.Generative {
		return Features{Slots: s.config.Slots}
	}
	vocabulary := s.config.Vocabulary
	plain := s.plain.Format.Syntax(toolparsers.Turn{})
	sampling, _ := s.sampling(&Sampling{}) // only a request's own settings can be at fault
	return Features{
		Template:  s.config.Template,
		System:    s.config.System,
		Tools:     len(s.Syntax().Call) > 0,
		Thinking:  plain.ReasoningOpen != "" || len(plain.Headers) > 0,
		Infill:    vocabulary.FillPrefix != vocab.None,
		BOS:       vocabulary.Piece(vocabulary.BOS),
		EOS:       vocabulary.Piece(vocabulary.EOS),
		Slots:     s.config.Slots,
		Sampling:  sampling,
		MaxTokens: s.config.MaxTokens,
	}
}

// ToolFormat is the name of the model's tool format, or empty if it does not generate.
func (s *Service) ToolFormat() string {
	if s.withTools == nil {
		return ""
	}
	return s.withTools.Format.Name()
}

// Syntax describes the replies to a request with tools. It needs no scheduler.
func (s *Service) Syntax() toolparsers.Syntax { return s.withTools.Format.Syntax(toolparsers.Turn{}) }

// Stats returns the scheduler's figures.
func (s *Service) Stats() runtime.Stats { return s.config.Scheduler.Stats() }

// Abort ends all replies, present and future, with an error.
func (s *Service) Abort() { s.abort() }

// Err returns the error that requests get after Abort, and nil before.
func (s *Service) Err() error {
	if s.aborted.Err() != nil {
		return ErrShuttingDown
	}
	return nil
}

// abilities are worded to follow "it can".
var abilities = map[models.Kind]string{
	models.Generative: "generate text",
	models.Embedding:  "make embeddings",
	models.Reranking:  "rerank documents",
}

// Require returns the error for a request that needs another kind of model than the named one is, or nil.
func Require(name string, kind, wanted models.Kind) error {
	if kind != wanted {
		return Invalidf("model", "%s cannot %s; it can only %s", name, abilities[wanted], abilities[kind])
	}
	return nil
}

func (s *Service) require(wanted models.Kind) error {
	return Require(s.config.Name, s.config.Kind, wanted)
}
