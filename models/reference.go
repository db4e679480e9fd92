package models

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"verbatim/internal/gguf"
)

var (
	hubPrefix = regexp.MustCompile(`(?i)^(hf://|(https?://)?(www\.)?(hf|huggingface)\.co/)`)
	repoID    = regexp.MustCompile(`^\w[\w.-]{0,95}/\w[\w.-]{0,95}$`)
	pageOfHub = regexp.MustCompile(`^(?:blob|resolve|tree)/([^/]+)/?`)
	quantName = regexp.MustCompile(`(?i)[-._/]((?:UD-)?(?:[IT]?Q\d(?:_(?:\d|K|X{0,2}[SML]|NL))*|BF16|FP?16|FP?32|[MN][XV]FP4))(?:\b|_)`)
)

var (
	// companion matches the files that see for a model, or draft tokens for it.
	companion = regexp.MustCompile(`(?i)mmproj[^/]*$|(^|/)(mtp|eagle3|dflash|dspark)[-_.][^/]*$`)
	// mayDraft matches those too, but also whole models that include such a part. They come last.
	mayDraft = regexp.MustCompile(`(?i)(^|[-_./])(mtp|eagle3|dflash|dspark)[-_./]`)
)

// preferredQuants runs from the usual choice up in quality, then down. Any other quantization comes next, and
// then unquantized weights.
var (
	preferredQuants = []string{
		"Q4_K_M", "Q4_K_XL", "Q4_K_L", "Q4_K_S", "Q4_K", "IQ4_NL", "IQ4_XS", "Q4_0", "MXFP4", "NVFP4", "Q4_1",
		"Q5_K_M", "Q5_K_XL", "Q5_K_L", "Q5_K_S", "Q5_K", "Q5_0", "Q5_1", "Q6_K", "Q6_K_L", "Q6_K_XL", "Q8_0", "Q8_K_XL",
		"Q3_K_XL", "Q3_K_L", "Q3_K_M", "Q3_K", "IQ3_M", "Q3_K_S", "IQ3_S", "IQ3_XS", "IQ3_XXS",
		"Q2_K_XL", "Q2_K_L", "Q2_K", "Q2_K_S", "IQ2_M", "IQ2_S", "IQ2_XS", "IQ2_XXS", "IQ1_M", "IQ1_S",
	}
	unquantized = []string{"F16", "BF16", "F32", ""}
)

// reference is a repository and the quantization or file wanted from it, if any.
type reference struct{ repo, want string }

func parseReference(text string) (reference, error) {
	rest := strings.TrimSpace(text)
	if prefix := hubPrefix.FindString(rest); prefix != "" {
		rest, _, _ = strings.Cut(rest[len(prefix):], "?")
		if plain, err := url.PathUnescape(rest); err == nil {
			rest = plain
		}
	}
	location, want, _ := strings.Cut(rest, ":")
	owner, location, _ := strings.Cut(strings.Trim(location, "/ "), "/")
	name, file, _ := strings.Cut(location, "/")
	ref := reference{repo: owner + "/" + name}
	if !repoID.MatchString(ref.repo) || strings.Contains(ref.repo, "--") || strings.Contains(ref.repo, "..") {
		return ref, fmt.Errorf("%q does not name a Hugging Face model: write owner/repo or owner/repo:quant", text)
	}
	if page := pageOfHub.FindStringSubmatch(file); page != nil {
		if page[1] != "main" {
			return ref, fmt.Errorf("%q names the revision %q, and only main is supported", text, page[1])
		}
		file = file[len(page[0]):]
	}
	ref.want = cmp.Or(strings.TrimSpace(want), file)
	if strings.EqualFold(ref.want, "latest") {
		ref.want = ""
	}
	return ref, nil
}

// variant is one GGUF model of a repository.
type variant struct {
	parts []string
	quant string // "" where its name gives none
}

// variants returns the models among a repository's files, the preferred one first.
func variants(files []string) []variant {
	var all []variant
	seen := map[string]bool{}
	for _, file := range files {
		base := strings.ToLower(path.Base(file))
		if seen[file] || path.Ext(base) != ".gguf" || companion.MatchString(file) {
			continue
		}
		v := variant{parts: gguf.Parts(file), quant: quantOf(file)}
		for _, part := range v.parts {
			seen[part] = true
		}
		if v.quant != "" || !strings.Contains(base, "imatrix") {
			all = append(all, v)
		}
	}
	slices.SortFunc(all, func(a, b variant) int {
		return cmp.Or(a.doubt()-b.doubt(), a.rank()-b.rank(), len(a.parts[0])-len(b.parts[0]), cmp.Compare(a.parts[0], b.parts[0]))
	})
	return all
}

func quantOf(file string) string {
	found := quantName.FindAllStringSubmatch("/"+file, -1)
	if found == nil {
		return ""
	}
	return strings.ToUpper(found[len(found)-1][1])
}

func (v variant) doubt() int { return len(mayDraft.FindAllString(v.parts[0], 1)) }

func (v variant) rank() int {
	if i := slices.IndexFunc(preferredQuants, v.resembles); i >= 0 {
		return i
	}
	return len(preferredQuants) + 1 + slices.IndexFunc(unquantized, v.resembles)
}

var quantSpelling = strings.NewReplacer("_", "", "-", "", "FP16", "F16", "FP32", "F32")

func sameQuant(a, b string) bool {
	return quantSpelling.Replace(strings.ToUpper(a)) == quantSpelling.Replace(strings.ToUpper(b))
}

// resembles disregards the mark that Unsloth puts on its mixtures.
func (v variant) resembles(quant string) bool {
	return sameQuant(strings.TrimPrefix(v.quant, "UD-"), quant)
}

func (v variant) hasFile(name string) bool {
	return slices.ContainsFunc(v.parts, func(part string) bool {
		return slices.ContainsFunc([]string{part, path.Base(part)}, func(form string) bool {
			return strings.EqualFold(form, name) || strings.EqualFold(form, name+".gguf")
		})
	})
}

// choose returns the parts of the wanted model, or an error that lists the others.
func choose(all []variant, want string) ([]string, error) {
	for _, matches := range []func(variant) bool{
		func(v variant) bool { return want == "" || slices.Contains(v.parts, want) },
		func(v variant) bool { return v.hasFile(want) },
		func(v variant) bool { return v.quant != "" && sameQuant(v.quant, want) },
		func(v variant) bool { return v.quant != "" && v.resembles(want) },
	} {
		if i := slices.IndexFunc(all, matches); i >= 0 {
			return all[i].parts, nil
		}
	}
	var names []string
	for _, v := range all {
		names = append(names, cmp.Or(v.quant, v.parts[0]))
	}
	slices.Sort(names)
	return nil, fmt.Errorf("there is no %q; choose from %s", want, strings.Join(slices.Compact(names), ", "))
}
