package parse

import (
	"path"
	"slices"
	"strings"
)

// wrapper describes a program that runs the command after its own arguments.
type wrapper struct {
	// flags and valued list the options that take no value, and one. Any other
	// option leaves it unknown where the command starts.
	flags, valued string
	// operands come between the options and the command.
	operands int
}

var wrappers = map[string]wrapper{
	"builtin": {},
	"busybox": {},
	"command": {flags: "-p"},
	"doas":    {flags: "-n", valued: "-u"},
	"env":     {flags: "- -i --ignore-environment", valued: "-u --unset"},
	"exec":    {flags: "-c -l", valued: "-a"},
	"flock":   {flags: "-n -s -x", valued: "-w", operands: 1},
	"ionice":  {flags: "-t", valued: "-c -n"},
	"nice":    {valued: "-n --adjustment"},
	"nohup":   {},
	"setsid":  {flags: "-f -w --fork --wait"},
	"stdbuf":  {valued: "-i -o -e"},
	"sudo":    {flags: "-E -H -n", valued: "-u -g --user --group"},
	"taskset": {flags: "-c", operands: 1},
	"time":    {flags: "-p -v", valued: "-f"},
	"timeout": {flags: "-v --foreground --preserve-status", valued: "-k -s --kill-after --signal", operands: 1},
	"xargs":   {flags: "-0 -r -t --null --no-run-if-empty", valued: "-I -L -P -d -n"},
}

// command records a simple command, and those that it runs in turn.
func (f *finder) command(words []word) {
	if len(words) == 0 {
		return
	}
	if f.tooDeep = f.tooDeep || f.wrappers >= maxWrappers; f.tooDeep {
		return
	}
	f.wrappers++
	defer func() { f.wrappers-- }()

	f.add(texts(words)...)
	name, args := strings.ToLower(path.Base(words[0].text)), words[1:]
	inert := name == "echo" || name == "exit" // whatever their arguments
	sure := f.lookInside(name, args)
	if !sure || !words[0].known || words[0].glob || !inert && slices.ContainsFunc(args, word.vague) {
		f.opaque(strings.Join(texts(words), " "))
	}
}

// lookInside records what a program would run or set, and reports whether that is all.
func (f *finder) lookInside(name string, args []word) bool {
	has := func(options ...string) bool {
		return slices.ContainsFunc(args, func(w word) bool { return slices.Contains(options, w.text) })
	}
	switch name {
	case "cd", "pushd", "popd":
		f.moves = true
	case "eval":
		if len(args) > 0 && args[0].text == "--" {
			args = args[1:]
		}
		return f.script(strings.Join(texts(args), " "), f.Shell) == nil && !slices.ContainsFunc(args, func(w word) bool { return w.glob })
	case "trap":
		return len(args) == 0 || !strings.HasPrefix(args[0].text, "-") && f.script(args[0].text, f.Shell) == nil
	case "sh", "bash", "dash", "ash", "ksh", "zsh":
		return f.shell(name, args)
	case "source", ".":
		return len(args) > 0 && isScript(args[0].text)
	case "find":
		return f.find(args)
	case "printf":
		return len(args) == 0 || !strings.HasPrefix(args[0].text, "-v")
	case "test", "[":
		return !has("-v", "-R")
	case "export", "readonly": // where they are not keywords
		for _, arg := range args {
			if strings.Contains(arg.text, "=") {
				f.add(arg.text)
			}
		}
	case "unset":
		return !slices.ContainsFunc(args, func(w word) bool { return strings.Contains(w.text, "[") })
	case "alias", "hash", "enable", "read", "mapfile", "readarray", "getopts", "let", "declare", "typeset", "local",
		"compgen", "fc", "su", "watch", "parallel", "script", "chroot", "unshare", "nsenter", "strace", "fish", "csh", "tcsh":
		return false // these set variables, change what a name runs, or run text in ways of their own
	case "command":
		if len(args) > 0 && strings.EqualFold(args[0].text, "-v") { // only looks a name up
			return true
		}
	}
	w, ok := wrappers[name]
	if !ok {
		return true
	}
	inner, ok := w.unwrap(args)
	for len(inner) > 0 && strings.Contains(inner[0].text, "=") {
		f.add(inner[0].text)
		inner = inner[1:]
	}
	f.command(inner)
	return ok && name != "xargs" // which adds words of its own
}

// unwrap returns the command among a wrapper's arguments, or its best guess and false.
func (w wrapper) unwrap(args []word) (inner []word, sure bool) {
	flags, valued := strings.Fields(w.flags), strings.Fields(w.valued)
	sure = true
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		option := args[0].text
		args = args[1:]
		if option == "--" {
			break
		}
		attached := func(name string) bool {
			return strings.HasPrefix(option, name+"=") || len(name) == 2 && strings.HasPrefix(option, name)
		}
		if slices.Contains(valued, option) {
			args = args[min(1, len(args)):]
		} else if !slices.Contains(flags, option) && !slices.ContainsFunc(valued, attached) {
			sure = false
		}
	}
	inner = args[min(w.operands, len(args)):]
	return inner, sure && (len(inner) == 0 || !strings.HasPrefix(inner[0].text, "-") && !inner[0].glob)
}

// shell handles "sh -c TEXT" and "sh FILE". Any other reads code from its input.
func (f *finder) shell(name string, args []word) bool {
	inline, plain := false, true
	for i := 0; i < len(args); i++ {
		arg := args[i].text
		switch {
		case arg == "--version":
			return plain && !inline && i == len(args)-1
		case strings.HasPrefix(arg, "--"):
			plain = plain && slices.Contains([]string{"--", "--login", "--norc", "--noprofile"}, arg)
		case strings.HasPrefix(arg, "-"), strings.HasPrefix(arg, "+"):
			inline = inline || strings.Contains(arg, "c")
			plain = plain && len(arg) > 1 && strings.Trim(arg[1:], "celnouvx") == ""
			i += strings.Count(arg, "o") // as in -o pipefail
		case inline:
			return f.script(arg, name) == nil && plain && !args[i].glob && name != "zsh" && name != "ksh"
		default:
			return plain && isScript(arg)
		}
	}
	return false
}

// isScript tells a file from a name for standard input.
func isScript(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return part == "dev" || part == "proc" })
}

// find records the commands of -exec and its kin, whose arguments are not known.
func (f *finder) find(args []word) bool {
	sure := true
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i].text) {
			continue
		}
		start := i + 1
		for i < len(args) && args[i].text != ";" && (args[i].text != "+" || args[i-1].text != "{}") {
			i++
		}
		f.command(args[start:i])
		sure = false
	}
	return sure
}
