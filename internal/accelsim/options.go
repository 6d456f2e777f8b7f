// Package accelsim translates Accel-Sim's options into a spec, and results into its lines of statistics.
package accelsim

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/warpline/warpline/internal/textfile"
)

const (
	maxConfigBytes = 1 << 20
	maxConfigFiles = 256
	commandLine    = "the command line"
)

// Options is a set of Accel-Sim options, in which the last value given for each wins. The zero value has none.
type Options struct {
	byName map[string]word
	files  int
}

// word is a value or an option's name, with where it stood.
type word struct {
	text   string
	source string
	line   int
}

func (w word) errorf(format string, args ...any) error {
	if w.line == 0 {
		return fmt.Errorf("%s: %w", w.source, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s:%d: %w", w.source, w.line, fmt.Errorf(format, args...))
}

func (w word) isName() bool {
	name := strings.TrimLeft(w.text, "-")
	return name != w.text && name != "" && !unicode.IsDigit(rune(name[0]))
}

// ReadFile adds the options of a configuration file.
func (o *Options) ReadFile(path string) error {
	if o.files++; o.files > maxConfigFiles {
		return fmt.Errorf("%s: more than %d configuration files are named; does one name itself?", path, maxConfigFiles)
	}
	text, err := textfile.Read(path, maxConfigBytes)
	if err != nil {
		return err
	}
	return o.readText(path, string(text))
}

func (o *Options) readText(source, text string) error {
	words, err := split(source, text)
	if err != nil {
		return err
	}
	return o.add(words)
}

// ReadArgs adds the options of a command line, and of the files that it names with -config.
func (o *Options) ReadArgs(args []string) error {
	words := make([]word, len(args))
	for i, arg := range args {
		words[i] = word{text: arg, source: commandLine}
	}
	return o.add(words)
}

// split cuts a file into words. A comment runs to the end of its line, and quotes join words, even across lines.
func split(source, text string) (words []word, err error) {
	number, quoted := 0, false
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		for i, part := range strings.Split(line, `"`) {
			if i > 0 {
				if quoted = !quoted; quoted {
					words = append(words, word{"", source, number})
				}
			}
			if quoted {
				words[len(words)-1].text += part
				continue
			}
			for field := range strings.FieldsSeq(part) {
				words = append(words, word{field, source, number})
			}
		}
	}
	if quoted {
		return nil, words[len(words)-1].errorf("a quote is never closed")
	}
	return words, nil
}

func (o *Options) add(words []word) error {
	if o.byName == nil {
		o.byName = map[string]word{}
	}
	for len(words) > 0 {
		given := words[0]
		if words = words[1:]; !given.isName() {
			return given.errorf("expected an option, which starts with a dash, but found %.60q", given.text)
		}
		name, known := canonical(given.text)
		if !known {
			return given.errorf("unknown option %.60s; the nearest is -%s", printable(given.text), nearest(name))
		}
		value := word{source: given.source, line: given.line}
		if len(words) > 0 && !words[0].isName() {
			value.text, words = strings.TrimSpace(words[0].text), words[1:]
		}
		switch {
		case name != "config":
			o.byName[name] = value
		case value.text == "":
			return value.errorf("-config needs a file")
		default:
			if err := o.ReadFile(value.text); err != nil {
				return err
			}
		}
	}
	return nil
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

// Trace is the command list that -trace names, or Accel-Sim's default.
func (o *Options) Trace() string {
	if trace := o.byName["trace"].text; trace != "" {
		return trace
	}
	return "./traces/kernelslist.g"
}

// WithoutEffect lists the given options that stand for nothing in the model.
func (o *Options) WithoutEffect() (names []string) {
	for name := range o.byName {
		if !slices.Contains(honoured, name) {
			names = append(names, "-"+name)
		}
	}
	slices.Sort(names)
	return names
}
