package embedded

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/harness/harness/internal/home"
)

const loopback = "127.0.0.1"

// Ports come from below the range that systems give to outgoing connections,
// so that none is taken by chance between two starts.
const firstPort, lastPort = 20000, 32000

// endpoints are the ports and the UI's secrets. They are kept between starts,
// so that a browser tab or an exported TEMPORAL_ADDRESS goes on working.
type endpoints struct {
	Frontend int `json:"frontend"`
	History  int `json:"history"`
	Matching int `json:"matching"`
	Worker   int `json:"worker"`
	UI       int `json:"ui"`
	// Prefix is the secret path under which the UI lives.
	Prefix string `json:"prefix"`
	Token  string `json:"token"`
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func (e endpoints) uiURL() string {
	return "http://" + address(e.UI) + e.Prefix + "/?" + tokenName + "=" + e.Token
}

// chooseEndpoints keeps those of the previous ports that are still free.
func chooseEndpoints(dir home.Dir) (endpoints, error) {
	path := dir.HostPath("endpoints.json")
	var previous endpoints
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &previous) != nil {
		previous = endpoints{}
	}
	e := previous
	for _, port := range []*int{&e.Frontend, &e.History, &e.Matching, &e.Worker, &e.UI} {
		listener, err := listen(*port)
		if err != nil {
			return e, err
		}
		defer func() { _ = listener.Close() }() // Held until all five differ.
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	// Whoever took the UI's port may have been sent the secrets by an open tab.
	if e.UI != previous.UI || e.Prefix == "" || e.Token == "" {
		e.Prefix, e.Token = "/"+strings.ToLower(rand.Text()[:16]), rand.Text()
	}
	if e == previous {
		return e, nil
	}
	data, err := json.Marshal(e)
	if err != nil {
		return e, err
	}
	return e, home.WriteFile(path, data)
}

// listen opens port, or another one if that is zero or taken.
func listen(port int) (listener net.Listener, err error) {
	for range 100 {
		if port != 0 {
			if listener, err = net.Listen("tcp", address(port)); err == nil {
				return listener, nil
			}
		}
		port = firstPort + mathrand.IntN(lastPort-firstPort)
	}
	return nil, fmt.Errorf("no free port: %w", err)
}
