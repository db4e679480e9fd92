package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// pooledReference is what transformers computes; testdata/embedding_reference.py writes it.
type pooledReference struct {
	Embeddings, Documents []struct {
		Text   string
		Tokens int
		Vector []float64
		Logit  float64
	}
	Query string
}

func readPooledReference(t testing.TB) (reference pooledReference) {
	t.Helper()
	text, err := os.ReadFile("testdata/embedding_reference.json")
	must(t, err)
	must(t, json.Unmarshal(text, &reference))
	return reference
}

func vectorOf(entry document) (vector []float64) {
	for _, x := range entry.list("embedding") {
		vector = append(vector, x.number(""))
	}
	return vector
}

// pointsAlong checks that a vector has unit length, and a cosine of at least 0.999 to another.
func pointsAlong(t testing.TB, what string, got, want []float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d dimensions, want %d", what, len(got), len(want))
	}
	var product, gotSquared, wantSquared float64
	for i := range got {
		product, gotSquared, wantSquared = product+got[i]*want[i], gotSquared+got[i]*got[i], wantSquared+want[i]*want[i]
	}
	cosine := product / math.Sqrt(gotSquared*wantSquared)
	t.Logf("%.30s: cosine %.6f", what, cosine)
	if !(cosine >= 0.999) || math.Abs(gotSquared-1) > 1e-4 {
		t.Errorf("%s has the cosine %v and the squared length %v", what, cosine, gotSquared)
	}
}

func TestEmbeddings(t *testing.T) {
	const route = "/v1/embeddings"
	s, reference := startReal(t, "sentence-transformers/all-MiniLM-L6-v2"), readPooledReference(t).Embeddings
	var texts []string
	tokens := 0
	for _, entry := range slices.Repeat(reference, 4) { // more than one batch holds
		texts, tokens = append(texts, entry.Text), tokens+entry.Tokens
	}
	batch := s.post(t, route, object{"model": "any", "input": texts, "encoding_format": "float"}).ok(t)
	conforms(t, "CreateEmbeddingResponse", batch)
	equal(t, "the tokens", batch.integer("usage.prompt_tokens"), tokens)
	equal(t, "the number of vectors", len(batch.list("data")), len(texts))
	for i, entry := range batch.list("data") {
		equal(t, "the index", entry.integer("index"), i)
		pointsAlong(t, texts[i], vectorOf(entry), reference[i%len(reference)].Vector)
	}

	one := func(body object) document { return s.post(t, route, body).ok(t).at("data.0") }
	text, want := reference[0].Text, reference[0].Vector
	ids := s.post(t, "/tokenize", object{"content": text, "add_special": true}).ok(t).at("tokens")
	pointsAlong(t, "a string", vectorOf(one(object{"input": text})), want)
	pointsAlong(t, "tokens", vectorOf(one(object{"input": ids})), want)
	pointsAlong(t, "a list of tokens", vectorOf(one(object{"input": []any{ids}})), want)
	pointsAlong(t, "64 dimensions", vectorOf(one(object{"input": text, "dimensions": 64})), want[:64])

	packed, err := base64.StdEncoding.DecodeString(one(object{"input": text, "encoding_format": "base64"}).text("embedding"))
	must(t, err)
	var unpacked []float64
	for word := range slices.Chunk(packed, 4) {
		unpacked = append(unpacked, float64(math.Float32frombits(binary.LittleEndian.Uint32(word))))
	}
	pointsAlong(t, "base64", unpacked, want)

	for param, body := range map[string]object{
		"input":           {"input": []any{}},
		"input[0]":        {"input": [][]int{{1 << 20}}},
		"input[1]":        {"input": []string{"short", strings.Repeat("word ", 600)}},
		"dimensions":      {"input": "a", "dimensions": 385},
		"encoding_format": {"input": "a", "encoding_format": "int8"},
	} {
		equal(t, "the field at fault", s.post(t, route, body).refusal(t, http.StatusBadRequest).text("param"), param)
	}
	for _, other := range []string{chatRoute, completionsRoute, responsesRoute, messagesRoute, "/v1/messages/count_tokens", "/v1/rerank"} {
		body := asking("a", object{"prompt": "a", "input": "a", "query": "a", "documents": []string{"b"}})
		if other == responsesRoute {
			body = object{"input": "a"}
		}
		mentions(t, s.post(t, other, body).expect(t, http.StatusBadRequest).text("error.message"), "it can only make embeddings")
	}
}

func TestEmbeddingsAreCutOnlyOnRequest(t *testing.T) {
	t.Parallel()
	s := startReal(t, "sentence-transformers/all-MiniLM-L6-v2")
	embed := func(text string, fields object) []float64 {
		return vectorOf(s.post(t, "/v1/embeddings", merged(object{"input": text}, fields)).ok(t).at("data.0"))
	}
	cats, dogs := strings.Repeat("cat ", 510), strings.Repeat("dog ", 510)
	s.post(t, "/v1/embeddings", object{"input": cats + dogs, "truncate": "NONE"}).refusal(t, http.StatusBadRequest)
	pointsAlong(t, "the start", embed(cats+dogs, object{"truncate": true}), embed(cats, nil))
	pointsAlong(t, "the end", embed(cats+dogs, object{"truncate": "START"}), embed(dogs, nil))
	pointsAlong(t, "five tokens", embed(cats+dogs, object{"truncate_prompt_tokens": 5}), embed("cat cat cat", nil))
}

func TestRerank(t *testing.T) {
	const route = "/v1/rerank"
	s, reference := startReal(t, "cross-encoder/ms-marco-MiniLM-L6-v2"), readPooledReference(t)
	var texts []string
	var ranking []int
	tokens := 0
	for i, entry := range reference.Documents {
		texts, ranking, tokens = append(texts, entry.Text), append(ranking, i), tokens+entry.Tokens
	}
	slices.SortFunc(ranking, func(a, b int) int { return cmp.Compare(reference.Documents[b].Logit, reference.Documents[a].Logit) })
	body := object{"model": "any", "query": reference.Query, "documents": texts}
	reply := s.post(t, route, body).ok(t)
	raw := s.post(t, "/v2/rerank", merged(body, object{"raw_scores": true})).ok(t).list("results")
	equal(t, "the tokens", reply.integer("usage.total_tokens"), tokens)
	equal(t, "the number of results", len(reply.list("results")), len(texts))
	for place, result := range reply.list("results") {
		want, logit := reference.Documents[ranking[place]], raw[place].number("relevance_score")
		equal(t, "the index", result.integer("index"), ranking[place])
		equal(t, "the document", result.text("document.text"), want.Text)
		t.Logf("%.30s: logit %.4f, reference %.4f", want.Text, logit, want.Logit)
		if score := result.number("relevance_score"); math.Abs(logit-want.Logit) > 0.05 || math.Abs(math.Log(score/(1-score))-logit) > 0.01 {
			t.Errorf("%q has the score %v and the logit %v, want the logit %v", want.Text, score, logit, want.Logit)
		}
	}

	long := strings.Repeat("word ", 600)
	for want, fields := range map[int]object{
		512: {"documents": []string{long}, "truncate": true}, 100: {"documents": []string{long}, "truncate_prompt_tokens": 100},
		3 + 1 + 20: {"query": "word", "documents": []string{long}, "max_tokens_per_doc": 20}, 1024: {"query": long, "documents": []string{long, "a"}, "truncation": true},
	} {
		equal(t, "the tokens of what is cut", s.post(t, route, merged(body, fields)).ok(t).integer("usage.total_tokens"), want)
	}

	objects := []object{{"text": texts[ranking[1]]}, {"text": texts[ranking[0]]}}
	best := s.post(t, route, merged(body, object{"documents": objects, "top_n": 1, "return_documents": false})).ok(t).list("results")
	if len(best) != 1 || best[0].integer("index") != 1 || best[0].has("document") {
		t.Errorf("got %v, want only the second document's index and score", best)
	}
	for param, fields := range map[string]object{
		"query":             {"query": nil},
		"documents":         {"documents": []any{}},
		"documents[0].text": {"documents": []object{{"image": "x"}}},
		"documents[1]":      {"documents": []string{"short", strings.Repeat("word ", 600)}},
		"top_n":             {"top_n": -2},
	} {
		equal(t, "the field at fault", s.post(t, route, merged(body, fields)).refusal(t, http.StatusBadRequest).text("param"), param)
	}
	mentions(t, s.post(t, "/v1/embeddings", object{"input": "a"}).refusal(t, http.StatusBadRequest).text("message"), "it can only rerank")
}
