package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/joho/godotenv"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/model"
)

// maxFile is the most bytes of a file of settings, an agent or a schema.
const maxFile = 1 << 20

// ReadText returns a small file as UTF-8 with plain line ends. Anything but a
// regular file counts as missing: .env is also a name for a Python environment.
func ReadText(file string) (string, error) {
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, syscall.ENOTDIR), err == nil && !info.Mode().IsRegular():
		return "", &fs.PathError{Op: "read", Path: file, Err: fs.ErrNotExist}
	case err != nil:
		return "", err
	case info.Size() > maxFile:
		return "", fmt.Errorf("%s is larger than the limit of %d MB", file, maxFile>>20)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// plainSpaces undoes the no-break spaces of settings that were copied from a web page.
func plainSpaces(content string) string { return strings.ReplaceAll(content, "\u00a0", " ") }

// parseDotenv reads a .env file, without the variables that it leaves empty.
func parseDotenv(file, content string) (map[string]string, error) {
	read, err := godotenv.Unmarshal(plainSpaces(content) + "\n")
	if err != nil { // not passed on, since it quotes the file and so its keys
		return nil, fmt.Errorf("%s cannot be read: write each line as NAME=value, and close every quote", file)
	}
	variables := map[string]string{}
	for name, value := range read {
		if upper := strings.ToUpper(name); ours(upper) && read[upper] == "" {
			name = upper
		}
		if value != "" {
			variables[name] = value
		}
	}
	return variables, nil
}

// spelling makes Max_Steps, maxSteps and max-steps the same key.
var spelling = strings.NewReplacer("-", "", "_", "", " ", "")

// known returns the key among keys that name is a spelling of.
func known(name string, keys []string) (string, error) {
	for _, key := range keys {
		if strings.EqualFold(spelling.Replace(key), spelling.Replace(name)) {
			return key, nil
		}
	}
	name = text.Line(name, 60)
	if strings.HasSuffix(strings.ToLower(spelling.Replace(name)), "apikey") {
		return "", fmt.Errorf("%q does not belong in this file: put the key in the environment or in .env", name)
	}
	best, _ := nearest(strings.ToLower(name), keys)
	return "", fmt.Errorf("unknown key %q: did you mean %q?", name, strings.ReplaceAll(best, "_", "-"))
}

// parseTOML reads a config file into l.
func (l *layer) parseTOML(content string) error {
	var document map[string]any
	if err := toml.Unmarshal([]byte(plainSpaces(content)), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return fmt.Errorf("%s, line %d: %w (text goes in quotes, as in model = \"gpt-5\")", l.source, line, err)
		}
		return fmt.Errorf("%s: %w", l.source, err)
	}
	keys := []string{"endpoints", "prices", "modes"}
	lists := map[string]bool{}
	for _, s := range new(Values).table() {
		keys, lists[s.key] = append(keys, s.key), s.value.list
	}
	l.texts = map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(document)) {
		key, err := known(name, keys)
		if err != nil {
			return fmt.Errorf("%s: %w", l.source, err)
		}
		switch raw := document[name]; {
		case key == "endpoints":
			l.endpoints, err = tables[model.Config](raw)
		case key == "prices":
			l.prices, err = tables[agent.Price](raw)
		case key == "modes":
			l.modes, err = tables[Mode](raw)
		case l.texts[key] != nil:
			err = errors.New("it is set twice; remove one")
		default:
			l.texts[key], err = texts(raw, lists[key])
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", l.source, key, err)
		}
	}
	return nil
}

// texts writes a TOML value as it would be typed after a flag.
func texts(raw any, list bool) ([]string, error) {
	switch v := raw.(type) {
	case float64:
		return []string{strconv.FormatFloat(v, 'f', -1, 64)}, nil
	case string, int64, bool:
		return []string{fmt.Sprint(v)}, nil
	case []any:
		if list {
			var all []string
			for _, item := range v {
				one, err := texts(item, false)
				if err != nil {
					return nil, err
				}
				all = append(all, one...)
			}
			return all, nil
		}
	}
	return nil, errors.New(`expected one text, number, true or false, as in key = "value"`)
}

// tables reads [section.NAME] tables into structs, by their JSON field names.
func tables[T any](raw any) (map[string]T, error) {
	section, ok := raw.(map[string]any)
	if !ok {
		return nil, errors.New("expected tables, each under a line such as [section.NAME]")
	}
	all := map[string]T{}
	for _, name := range slices.Sorted(maps.Keys(section)) {
		fields, ok := section[name].(map[string]any)
		if !ok {
			return nil, fmt.Errorf("%q must be under a line such as [section.NAME]", name)
		}
		item, err := decode[T](fields)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		all[name] = item
	}
	return all, nil
}

// decode fills a struct from keys that a person wrote: any spelling of the
// fields' JSON names will do, and any other key is an error.
func decode[T any](fields map[string]any) (item T, err error) {
	var keys []string
	for field := range reflect.TypeFor[T]().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "-" {
			keys = append(keys, key)
		}
	}
	renamed := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		key, err := known(name, keys)
		if _, nested := fields[name].(map[string]any); err != nil && nested {
			err = fmt.Errorf("%w (a name with a dot goes in quotes)", err)
		}
		if err != nil {
			return item, err
		}
		renamed[key] = fields[name]
	}
	data, err := json.Marshal(renamed)
	if err == nil {
		err = json.Unmarshal(data, &item)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a %s", wrong.Field, wrong.Value)
	}
	return item, err
}
