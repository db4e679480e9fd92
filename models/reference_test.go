package models

import "testing"

func TestParseReference(t *testing.T) {
	for text, want := range map[string]string{
		"o/r.1": "", "o/r.1/": "", "o/r.1:": "", "o/r.1:latest": "", "hf://o/r.1": "",
		"hf.co/o/r.1:q8_0":                       "q8_0",
		"https://huggingface.co/o/r.1/tree/main": "",
		"o/r.1/a.gguf":                           "a.gguf",
		"https://www.HuggingFace.co/o/r.1/resolve/main/d/a%20b.gguf?download=true": "d/a b.gguf",
	} {
		if got, err := parseReference(" " + text + "\n"); err != nil || got != (reference{"o/r.1", want}) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "repo", "o/", "../r", "o/..", "o--p/r", "o/r r", "https://example.com/o/r"} {
		_, err := parseReference(text)
		wantError(t, err, "owner/repo")
	}
	_, err := parseReference("hf.co/o/r/blob/v2/a.gguf")
	wantError(t, err, "only main")
}

func TestChoose(t *testing.T) {
	all := variants([]string{
		"README.md", "mmproj-F16.gguf", "imatrix.gguf", "m-BF16.gguf", "m-fp16.gguf", "m.q8_0.gguf", "m-IQ2_XXS.gguf",
		"m-UD-Q4_K_XL.gguf", "m-Q2_K_L.gguf", "m-Q2_K.gguf", "plain.gguf", "m_q5_k_m_imat.gguf", "m-Q4_0_4_4.gguf",
		"Q4_K_M/m-00002-of-00002.gguf", "Q4_K_M/m-00001-of-00002.gguf",
	})
	const split = "Q4_K_M/m-00001-of-00002.gguf"
	for want, file := range map[string]string{
		"": split, "q4km": split, "m-00002-of-00002.gguf": split, "Q8_0": "m.q8_0.gguf", "f16": "m-fp16.gguf",
		"bf16": "m-BF16.gguf", "Q4_K_XL": "m-UD-Q4_K_XL.gguf", "ud-q4_k_xl": "m-UD-Q4_K_XL.gguf", "q2_k": "m-Q2_K.gguf",
		"iq2_xxs": "m-IQ2_XXS.gguf", "PLAIN": "plain.gguf", "Q5_K_M": "m_q5_k_m_imat.gguf",
	} {
		if parts, err := choose(all, want); err != nil || parts[0] != file {
			t.Errorf("%q: got %q, %v, want %s", want, parts, err, file)
		}
	}
	_, err := choose(all, "Q4_0")
	wantError(t, err, "from BF16, FP16, IQ2_XXS, Q2_K, Q2_K_L, Q4_0_4_4, Q4_K_M, Q5_K_M, Q8_0, UD-Q4_K_XL, plain.gguf")
	if parts, _ := choose(variants([]string{"m-F16.gguf", "m-Q2_K.gguf", "m-Q8_0.gguf"}), ""); parts[0] != "m-Q8_0.gguf" {
		t.Errorf("without Q4_K_M: got %q", parts)
	}
}

func TestTheDefaultIsAWholeQuantizedModel(t *testing.T) {
	for want, others := range map[string][]string{
		"model-Q8_0.gguf":       {"mtp-m-Q4_K_M.gguf", "eagle3-m-Q4_K_M.gguf", "DFlash-m-Q4_0.gguf", "d/dspark-m-Q4_K_M.gguf", "MTP/m-Q4_0.gguf", "m-Q4_0-MTP.gguf"},
		"m-MTP-Q4_K_M.gguf":     {"m-MTP-Q8_0.gguf", "mtp-m-Q4_K_M.gguf"},
		"m-UD-Q3_K_XL.gguf":     {"m-BF16.gguf", "m-Q3_K_M.gguf", "m-UD-IQ2_M.gguf"},
		"m-UD-IQ2_XXS.gguf":     {"m-BF16.gguf", "m-F16.gguf", "m-IQ1_S.gguf"},
		"model-with-TQ2_0.gguf": {"m-BF16.gguf", "m.gguf"},
	} {
		if parts, err := choose(variants(append(others, want)), ""); err != nil || parts[0] != want {
			t.Errorf("got %q, %v; want %s", parts, err, want)
		}
	}
}
