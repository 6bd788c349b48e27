package config

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestManualHasEverySettingAndItsExamplesLoad(t *testing.T) {
	manual, err := ReadText("../../docs/configuration.md")
	require.NoError(t, err)
	for _, s := range new(Values).table() {
		assert.Contains(t, manual, "`"+s.key+"`")
	}
	examples := regexp.MustCompile("(?s)```(toml|markdown)\n(.*?)```").FindAllStringSubmatch(manual, -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		m := newMachine(t)
		m.write(map[string]string{"toml": configFile, "markdown": agentsDir + "/a.md"}[example[1]], example[2])
		m.trust()
		m.start()
	}
}

func TestExampleDotenvSetsNothing(t *testing.T) {
	example, err := ReadText("../../.env.example")
	require.NoError(t, err)
	m := newMachine(t)
	m.write(EnvFile, example)
	c := m.load()
	assert.Empty(t, c.Warnings)
	assert.Empty(t, c.Origins())
}
