package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"verbatim/internal/config"
)

// This file lets llama-server's command lines run. Its flags are left out of --help; docs/switching.md lists them.

// otherNames are llama-server's spellings that pflag would misread or does not know.
var otherNames = pairs(`-hf --hf  -hfr --hf  --hf-repo --hf  -hff --hf-file  -hft --hf-token  -np --parallel  -fa --flash-attn
	-ctk --cache-type-k  -ctv --cache-type-v  -cram --cache-ram  -ngl --gpu-layers  --n-gpu-layers --gpu-layers  -ts --tensor-split
	-mg --main-gpu  -cmoe --cpu-moe  -ncmoe --n-cpu-moe  -ot --override-tensor  -ub --ubatch-size  -dev --device  -sm --split-mode
	--temperature --temp  --predict --n-predict  -rea --reasoning  --embedding --embeddings  --rerank --reranking  --no-ui --no-webui
	--ui --webui  -cb --cont-batching  -kvu --kv-unified  -kvo --kv-offload  -tb --threads-batch  -to --timeout  -dt --defrag-thold
	-sps --slot-prompt-similarity  -ctxcp --ctx-checkpoints  --swa-checkpoints --ctx-checkpoints  -cpent --checkpoint-every-n-tokens
	-fit --fit  -sp --special  --typical --typical-p  --top-nsigma --top-n-sigma  --log-verbose --verbose  -lv --log-verbosity
	--verbosity --log-verbosity  --usage --help  --no-mmproj-auto --no-mmproj  -mm --mmproj
	-md --model-draft  --spec-draft-model --model-draft  -hfd --hf-draft  -hfrd --hf-draft  --hf-repo-draft --hf-draft
	--spec-draft-hf --hf-draft  -ngld --spec-draft-ngl  --gpu-layers-draft --spec-draft-ngl  --n-gpu-layers-draft --spec-draft-ngl
	-td --threads-draft  -cd --ctx-size-draft  --draft --draft-max  --draft-n --draft-max  --draft-n-min --draft-min`)

func pairs(text string) map[string]string {
	all := map[string]string{}
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

// alreadyOn are the switches that ask for what the server does anyway.
var alreadyOn = strings.Fields(`jinja metrics embeddings reranking cont-batching kv-unified kv-offload op-offload repack cache-prompt
	cache-idle-slots no-context-shift warmup no-warmup perf no-perf webui props slots no-slots special escape no-escape mmproj-auto
	mmproj-offload prefill-assistant models-autoload spec-default swa-full log-prefix log-timestamps`)

// tuning are the flags whose value steers something that the server decides by itself, or a sampler that is off.
var tuning = strings.Fields(`threads-batch threads-http poll cache-reuse defrag-thold slot-prompt-similarity ctx-checkpoints
	checkpoint-every-n-tokens keep timeout log-verbosity log-colors tags xtc-threshold dry-base dry-allowed-length
	dry-penalty-last-n dynatemp-exp mirostat-lr mirostat-ent draft-max draft-min draft-p-min spec-draft-n-max spec-draft-n-min
	spec-draft-p-min spec-draft-ngl threads-draft ctx-size-draft`)

// idleValues are the flags that are accepted only with a value that asks for nothing new.
var idleValues = pairs(`reasoning-format auto,deepseek  fit on,true,1  prio 0  typical-p 1  top-n-sigma -1,0  mirostat 0
	dynatemp-range 0  xtc-probability 0  dry-multiplier 0  rope-scaling none  embd-normalize 2`)

// advice tells what to use in place of a flag that the server lacks.
var advice = map[string]string{
	"--chat-template": "--chat-template-file", "--no-jinja": "the model's template, as the server always does", "--slot-save-path": "--cache-dir",
	"--grammar": "a request's response_format", "--grammar-file": "a request's response_format", "--json-schema": "a request's response_format",
	"--context-shift": "a larger --ctx-size", "--ssl-key-file": "a proxy for TLS", "--ssl-cert-file": "a proxy for TLS", "--model-url": "--hf",
}

func lacks(flag string) error {
	if advice[flag] != "" {
		return fmt.Errorf("this server has no flag %s; use %s", flag, advice[flag])
	}
	return fmt.Errorf("this server has no flag %s (see --help)", flag)
}

// hidden adds flags that --help leaves out.
func hidden(f *pflag.FlagSet, add func(*pflag.FlagSet)) {
	more := newFlagSet()
	add(more)
	more.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	f.AddFlagSet(more)
}

func addLlamaModelFlags(f *pflag.FlagSet, m *config.Model) {
	for _, name := range alreadyOn {
		f.Bool(name, false, "")
	}
	for _, name := range tuning {
		f.String(name, "", "")
	}
	for name, values := range idleValues {
		f.Func(name, "", func(text string) error {
			if number, err := strconv.ParseFloat(text, 64); err == nil {
				text = fmt.Sprint(number)
			}
			if idle := strings.Split(values, ","); !slices.Contains(idle, strings.ToLower(text)) {
				return fmt.Errorf("this server supports only %s", idle[0])
			}
			return nil
		})
	}
	f.BoolFunc("mmap", "", func(text string) error {
		on, err := parseSwitch(text)
		m.NoMap = on == "off"
		return err
	})
	f.Func("device", "", func(text string) error {
		m.GPULayers = 0
		return only(text, "none", "choose GPUs with --main-gpu or --tensor-split")
	})
	f.Func("split-mode", "", func(text string) error {
		if text == "none" {
			m.MainGPU = max(0, m.MainGPU)
			return nil
		}
		return only(text, "layer", "or none")
	})
	f.Func("sleep-idle-seconds", "", func(text string) error {
		seconds, err := strconv.Atoi(text)
		m.IdleTimeout = time.Duration(max(0, seconds)) * time.Second
		return err
	})
	f.Func("reasoning", "", func(text string) error {
		on, err := parseSwitch(text)
		m.Thinking = map[string]*bool{"on": new(true), "off": new(false)}[on]
		return err
	})
}

func only(text, supported, otherwise string) error {
	if text != supported {
		return fmt.Errorf("this server supports only %s; %s", supported, otherwise)
	}
	return nil
}

func (s *settings) addLlamaFlags(f *pflag.FlagSet) {
	f.StringVar(&s.hubFile, "hf-file", "", "")
	f.Func("hf-token", "", func(token string) error { return os.Setenv("HF_TOKEN", token) })
	f.BoolFunc("offline", "", func(on string) error { return os.Setenv("HF_HUB_OFFLINE", on) })
	f.Func("api-key-file", "", func(path string) error {
		text, err := os.ReadFile(path)
		keys := strings.Fields(strings.TrimPrefix(string(text), "\uFEFF"))
		s.fileKeys = append(s.fileKeys, keys...)
		if err == nil && len(keys) == 0 {
			return errors.New("it holds no key")
		}
		return err
	})
}

// severalLetters matches a short flag of llama-server's, which pflag would read as one letter and its value.
var severalLetters = regexp.MustCompile(`^-[a-zA-Z][a-z-]+$`)

// respell returns a command line as pflag reads it.
func respell(flags *pflag.FlagSet, args []string) (spelled []string, _ error) {
	for i := 0; i < len(args); i++ {
		given, value, hasValue := strings.Cut(args[i], "=")
		name := given
		if strings.HasPrefix(name, "--") {
			name = strings.ReplaceAll(name, "_", "-")
		}
		name = cmp.Or(otherNames[name], name)
		flag := flags.Lookup(strings.TrimLeft(name, "-")) // with one dash too, as Go programs are called
		if len(name) == 2 {
			flag = flags.ShorthandLookup(name[1:])
		}
		switch {
		case !strings.HasPrefix(name, "-"), flag == nil && len(name) > 2 && name[1] != '-' && !severalLetters.MatchString(name):
			spelled = append(spelled, args[i])
			continue
		case flag == nil:
			return nil, lacks(name)
		case hasValue:
		case flag.NoOptDefVal != "":
			value = flag.NoOptDefVal
		case flag.Name == "flash-attn" && (i+1 == len(args) || strings.HasPrefix(args[i+1], "-")):
			value = "on"
		case i+1 == len(args):
			return nil, fmt.Errorf("%s needs a value", given)
		case flag.Name == "lora-scaled" && i+2 < len(args) && isNumber(args[i+2]): // as it was first spelled
			value = args[i+1] + ":" + args[i+2]
			i += 2
		default:
			i++
			value = args[i]
		}
		spelled = append(spelled, "--"+flag.Name+"="+value)
	}
	return spelled, nil
}

// llamaVariables are those whose name is not LLAMA_ARG_ and their flag's.
var llamaVariables = pairs(`LLAMA_API_KEY api-key  LLAMA_OFFLINE offline  LLAMA_CHAT_TEMPLATE_KWARGS chat-template-kwargs
	LLAMA_ARG_N_PARALLEL parallel  LLAMA_ARG_BATCH batch-size  LLAMA_ARG_UBATCH ubatch-size  LLAMA_ARG_THINK reasoning-format
	LLAMA_ARG_THINK_BUDGET reasoning-budget  LLAMA_ARG_ENDPOINT_METRICS metrics  LLAMA_ARG_ENDPOINT_PROPS props
	LLAMA_ARG_ENDPOINT_SLOTS slots  LLAMA_ARG_ROPE_SCALING_TYPE rope-scaling  LLAMA_ARG_CHECKPOINT_EVERY_NT checkpoint-every-n-tokens`)

// applyLlamaEnvironment sets the flags that are not yet set. One that the server lacks is an error, unless it is off.
func applyLlamaEnvironment(flags *pflag.FlagSet, environment map[string]string) error {
	namedModel := slices.ContainsFunc(sourceFlags, flags.Changed)
	for _, variable := range slices.Sorted(maps.Keys(environment)) {
		rest, isArgument := strings.CutPrefix(variable, "LLAMA_ARG_")
		value := environment[variable]
		if value == "" || !isArgument && llamaVariables[variable] == "" {
			continue
		}
		name := "--" + cmp.Or(llamaVariables[variable], strings.ToLower(strings.ReplaceAll(rest, "_", "-")))
		name = cmp.Or(otherNames[name], name)
		flag := flags.Lookup(name[2:])
		on, _ := parseSwitch(value)
		opposite := flags.Lookup(cmp.Or(otherNames["--no-"+name[2:]], "--no-"+name[2:])[2:])
		if on == "off" && (flag == nil || slices.Contains(alreadyOn, flag.Name)) && opposite != nil {
			flag, on = opposite, "on"
		}
		if flag != nil && flag.NoOptDefVal != "" && on != "" {
			value = fmt.Sprint(on == "on")
		}
		var err error
		switch {
		case flag == nil && on != "off":
			err = lacks(name)
		case flag == nil, flag.Changed, namedModel && (slices.Contains(sourceFlags, flag.Name) || flag.Name == "hf-file"):
		default:
			err = flags.Set(flag.Name, value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}
