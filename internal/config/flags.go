package config

import "github.com/spf13/pflag"

// AddFlags registers the flags of one command. Give the same set to [Load].
func AddFlags(flags *pflag.FlagSet, command Command) {
	for _, s := range new(Values).table() {
		if s.flag&command != 0 {
			flags.VarPF(&flagValue{value: s.value}, s.key, "", s.help).NoOptDefVal = s.value.bare
		}
	}
}

// flagValue checks a flag's arguments, so that a bad one is a usage error, and
// keeps them for [Load].
type flagValue struct {
	value value
	texts []string
}

func (f *flagValue) Set(text string) error {
	f.texts = append(f.texts, text)
	return f.value.set([]string{text}, "")
}

func (f *flagValue) String() string { return "" }

func (f *flagValue) Type() string {
	if f.value.bare != "" {
		return "bool"
	}
	return "string"
}

func flagLayer(flags *pflag.FlagSet, dir string) layer {
	l := layer{source: FromFlag, rank: rankFlag, dir: dir, texts: map[string][]string{}}
	if flags != nil {
		flags.VisitAll(func(f *pflag.Flag) {
			if given, ok := f.Value.(*flagValue); ok && len(given.texts) > 0 {
				l.texts[f.Name] = given.texts
			}
		})
	}
	return l
}
