package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/harness/harness/internal/text"
)

// route is a handler whose error is sent in the protocol's form.
type route func(http.ResponseWriter, *http.Request) error

func (handle route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := handle(w, r)
	if err == nil {
		return
	}
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok: // the store, Temporal or a worker is away
		refused = &refusal{status: http.StatusServiceUnavailable, Type: "server_error", Code: "server_error", Message: text.Line(err.Error(), 500)}
	case refused.status == http.StatusConflict:
		w.Header().Set("X-Should-Retry", "false") // OpenAI's clients retry a 409 otherwise
	}
	_ = writeJSON(w, refused.status, map[string]*refusal{"error": refused})
}

// refusal is an error that the caller can mend.
type refusal struct {
	status  int
	Type    string `json:"type"`
	Code    string `json:"code"`
	Param   string `json:"param,omitempty"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, code, param, format string, args ...any) error {
	return &refusal{status, "invalid_request_error", code, param, fmt.Sprintf(format, args...)}
}

func invalid(param, format string, args ...any) error {
	return refuse(http.StatusBadRequest, "invalid_value", param, format, args...)
}

func conflict(format string, args ...any) error {
	return refuse(http.StatusConflict, "conflict", "previous_response_id", format, args...)
}

var errNoResponse = refuse(http.StatusNotFound, "response_not_found", "", "there is no such response: the id is wrong, or its session was deleted")

func writeJSON[T any](w http.ResponseWriter, status int, body T) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // fails only if the caller has gone
	return nil
}
