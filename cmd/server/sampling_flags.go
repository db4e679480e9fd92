package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"verbatim/internal/config"
)

// addSamplingFlags adds the defaults of requests. They win over those in the model's file.
func addSamplingFlags(f *pflag.FlagSet, m *config.Model) {
	d := &m.Defaults
	f.Func("temp", "default `temperature`", setNumber(&d.Temperature, 0, 100))
	f.Func("top-k", "default `number` of likeliest tokens to draw from; 0 is all", setNumber(&d.TopK, -1, math.MaxInt32))
	f.Func("top-p", "default `share` of the probability to draw from", setNumber(&d.TopP, 0, 1))
	f.Func("min-p", "default least probability of a token, as a `share` of the best one's", setNumber(&d.MinP, 0, 1))
	f.Func("repeat-penalty", "default `factor` against repeated tokens", setNumber(&d.RepeatPenalty, 0, 100))
	f.Func("repeat-last-n", "default `number` of tokens that count as repeated; -1 is all", setNumber(&d.RepeatLastN, -1, math.MaxInt32))
	f.Func("presence-penalty", "default `penalty` for a token that the reply has", setNumber(&d.PresencePenalty, -2, 2))
	f.Func("frequency-penalty", "default `penalty` for each use of a token in the reply", setNumber(&d.FrequencyPenalty, -2, 2))
	f.FuncP("seed", "s", "default `seed`; -1 is a random one for each request", setUnlessMinusOne(&d.Seed, math.MinInt64, math.MaxInt64))
	f.FuncP("n-predict", "n", "default limit on a reply's `tokens`; -1 is none", func(text string) error {
		return setUnlessMinusOne(&m.MaxTokens, -1, math.MaxInt32)(strings.Replace(text, "-2", "-1", 1)) // up to the context's end
	})
	f.FuncP("reverse-prompt", "r", "default stop `string`; may be repeated", func(text string) error {
		m.DefaultStop = append(slices.Clip(m.DefaultStop), text)
		return nil
	})
	f.BoolVar(&d.IgnoreEnd, "ignore-eos", d.IgnoreEnd, "ban the tokens that end a reply")
}

type number interface{ int | int64 | float32 }

func setNumber[T number](setting **T, lowest, highest T) func(string) error {
	return func(text string) error {
		var value T
		var rest string
		if read, _ := fmt.Sscan(text, &value, &rest); read != 1 || value < lowest || value > highest || math.IsNaN(float64(value)) {
			return fmt.Errorf("must be a number from %v to %v", lowest, highest)
		}
		*setting = &value
		return nil
	}
}

func setUnlessMinusOne[T number](setting **T, lowest, highest T) func(string) error {
	return func(text string) error {
		err := setNumber(setting, lowest, highest)(text)
		if err == nil && **setting == -1 {
			*setting = nil
		}
		return err
	}
}

// parseSwitch reads on, off or auto, in llama-server's spellings.
func parseSwitch(text string) (string, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	on, notBool := strconv.ParseBool(word)
	switch {
	case word == "auto" || word == "-1":
		return "auto", nil
	case notBool == nil && on, word == "on", word == "enabled", word == "yes":
		return "on", nil
	case notBool == nil, word == "off", word == "disabled", word == "no":
		return "off", nil
	}
	return "", errors.New("must be on, off or auto")
}
