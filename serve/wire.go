package serve

// The protocol's objects, as far as this server fills them in. The types of
// openai-go are made for decoding, and would write every field of every variant.

// label stands where the protocol names an MCP server or a model's owner.
const label = "harness"

// The statuses of responses and of their items.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
	cancelled  = "cancelled"
)

type object struct {
	ID                string            `json:"id"`
	Object            string            `json:"object"`
	CreatedAt         int64             `json:"created_at"`
	CompletedAt       int64             `json:"completed_at,omitempty"`
	Status            string            `json:"status"`
	Model             string            `json:"model"`
	Output            []item            `json:"output"`
	Error             *failure          `json:"error"`
	IncompleteDetails *shortfall        `json:"incomplete_details"`
	Usage             *usage            `json:"usage"`
	Background        bool              `json:"background"`
	Previous          *string           `json:"previous_response_id"`
	Instructions      *string           `json:"instructions"`
	Metadata          map[string]string `json:"metadata"`
	Text              textOptions       `json:"text"`
	Store             bool              `json:"store"`
	ParallelToolCalls bool              `json:"parallel_tool_calls"`
	ToolChoice        string            `json:"tool_choice"`
	Tools             [0]struct{}       `json:"tools"`
	Temperature       *float64          `json:"temperature"`
	TopP              *float64          `json:"top_p"`
}

type textOptions struct {
	Format format `json:"format"`
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type shortfall struct {
	Reason string `json:"reason"`
}

type usage struct {
	Input        int `json:"input_tokens"`
	Output       int `json:"output_tokens"`
	Total        int `json:"total_tokens"`
	InputDetails struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
}

// item is a message, an mcp_call or an mcp_approval_request.
type item struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status,omitempty"`

	Role    string `json:"role,omitempty"`
	Content []part `json:"content,omitzero"`
	Phase   string `json:"phase,omitempty"`

	ServerLabel string     `json:"server_label,omitempty"`
	Name        string     `json:"name,omitempty"`
	Arguments   string     `json:"arguments,omitempty"`
	Approval    string     `json:"approval_request_id,omitempty"`
	Output      string     `json:"output,omitempty"`
	Error       *toolError `json:"error,omitempty"`
}

type part struct {
	Type        string      `json:"type"`
	Text        string      `json:"text"`
	Annotations [0]struct{} `json:"annotations"`
}

type toolError struct {
	Type    string `json:"type"`
	Content string `json:"content"`
}

// event is any event of a stream.
type event struct {
	Type         string       `json:"type"`
	Sequence     int          `json:"sequence_number"`
	Response     *object      `json:"response,omitempty"`
	OutputIndex  *int         `json:"output_index,omitempty"`
	ItemID       string       `json:"item_id,omitempty"`
	Item         *item        `json:"item,omitempty"`
	ContentIndex *int         `json:"content_index,omitempty"`
	Part         *part        `json:"part,omitempty"`
	Delta        string       `json:"delta,omitempty"`
	Text         *string      `json:"text,omitempty"`
	Logprobs     *[0]struct{} `json:"logprobs,omitempty"`
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
