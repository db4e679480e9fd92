//go:build !system_engine

package llama

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// comparisons says when a type of ours is passed like the engine's. Ours may be a plain integer for an enum,
// and a void pointer for a pointer that the binding never follows.
const comparisons = `
template <class A, class B> struct alike : std::bool_constant<sizeof(A) == sizeof(B) &&
    std::is_floating_point_v<A> == std::is_floating_point_v<B> && std::is_class_v<A> == std::is_class_v<B> &&
    std::is_pointer_v<A> == std::is_pointer_v<B>> {};
template <> struct alike<void, void> : std::true_type {};
template <class R, class... A, class S, class... B>
struct alike<R (*)(A...), S (*)(B...)> : std::conjunction<alike<R, S>, alike<A, B>...> {};
`

var (
	structs   = regexp.MustCompile(`(?s)struct (\w+) \{(.*?)\};`)
	fields    = regexp.MustCompile(`(\w+)(?:\[\d+\]|\)\(.*\))?[,;]`)
	constants = regexp.MustCompile(`([A-Z][A-Z0-9_]+) = (-?\d+)`)
	functions = regexp.MustCompile(`(?m)^\w[\w *]*?\b(\w+)\(.*\);$`)
)

// assertions returns C++ that compiles only if each declaration of a header agrees with the engine's.
func assertions(header string) string {
	_, declarations, _ := strings.Cut(header, "#ifdef __cplusplus\nextern \"C\" {\n#endif")
	declarations, _, _ = strings.Cut(declarations, "#ifdef __cplusplus")
	// Constants are checked by value, and renamed since some of the engine's are macros.
	code := "#include <llama.h>\n#include <type_traits>\n" + comparisons +
		"namespace ours {" + constants.ReplaceAllString(declarations, "OUR_$1 = $2") + "}\n"
	for _, s := range structs.FindAllStringSubmatch(declarations, -1) {
		code += fmt.Sprintf("static_assert(sizeof(ours::%[1]s) == sizeof(::%[1]s));\n", s[1])
		for _, field := range fields.FindAllStringSubmatch(s[2], -1) {
			code += fmt.Sprintf("static_assert(offsetof(ours::%[1]s, %[2]s) == offsetof(::%[1]s, %[2]s));\n"+
				"static_assert(alike<decltype(ours::%[1]s::%[2]s), decltype(::%[1]s::%[2]s)>::value);\n", s[1], field[1])
		}
	}
	for _, constant := range constants.FindAllStringSubmatch(declarations, -1) {
		code += fmt.Sprintf("static_assert(%s == %s);\n", constant[1], constant[2])
	}
	for _, function := range functions.FindAllStringSubmatch(declarations, -1) {
		code += fmt.Sprintf("static_assert(alike<decltype(&ours::%[1]s), decltype(&::%[1]s)>::value);\n", function[1])
	}
	return code
}

func compile(t *testing.T, code string) (string, error) {
	t.Helper()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/ollama/ollama").Output()
	if err != nil {
		t.Fatal(err)
	}
	root := strings.TrimSpace(string(module))
	compiler := exec.Command(cmp.Or(os.Getenv("CXX"), "c++"), "-std=c++17", "-fsyntax-only", "-x", "c++", "-",
		"-I", filepath.Join(root, "llama/llama.cpp/include"), "-I", filepath.Join(root, "ml/backend/ggml/ggml/include"))
	compiler.Stdin = strings.NewReader(code)
	output, err := compiler.CombinedOutput()
	return string(output), err
}

func TestOurHeadersAgreeWithTheEngines(t *testing.T) {
	var header []byte
	for _, path := range []string{"internal/kernels/tensor.h", "api.h"} {
		var err error
		header, err = os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if output, err := compile(t, assertions(string(header))); err != nil {
			t.Fatalf("%s: %v\n%s", path, err, output)
		}
	}
	for right, wrong := range map[string]string{
		"swa_full, kv_unified":               "kv_unified, swa_full",
		"LLAMA_TOKEN_ATTR_CONTROL = 8":       "LLAMA_TOKEN_ATTR_CONTROL = 4",
		"size_t llama_max_devices":           "int32_t llama_max_devices",
		"ggml_threadpool_params_default(int": "ggml_threadpool_params_default(float",
	} {
		if _, err := compile(t, assertions(strings.Replace(string(header), right, wrong, 1))); err == nil {
			t.Errorf("the test does not notice %q", wrong)
		}
	}
}

func TestMetalsTensorAPIIsOffUnlessTheUserSaysOtherwise(t *testing.T) {
	const name = "GGML_METAL_TENSOR_DISABLE"
	initialize()
	if _, set := os.LookupEnv(name); !set {
		t.Errorf("%s is not set", name)
	}
	t.Setenv(name, "")
	setDefault(name, "1")
	if value := os.Getenv(name); value != "" {
		t.Errorf("the user's value has become %q", value)
	}
}
