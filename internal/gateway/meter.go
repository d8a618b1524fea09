package gateway

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"
	"sync"
)

// Usage counts tokens. No token is in two counts.
type Usage struct{ Input, Output, CacheRead, CacheWrite int64 }

// Weighted is the figure that budgets count: every token, with cache reads,
// which are cheap, scaled down.
func (u Usage) Weighted(cacheReadWeight float64) int64 {
	return u.Input + u.Output + u.CacheWrite + int64(math.Round(float64(u.CacheRead)*cacheReadWeight))
}

// bytesPerToken estimates what the provider has not counted yet.
const bytesPerToken = 4

// event is what the meter reads of a stream event or a whole reply, in either API.
type event struct {
	Type     string
	Code     string
	Delta    json.RawMessage
	Usage    *counts
	Error    *problem
	Message  json.RawMessage // an object in message_start, text in OpenAI's error
	Response struct {
		Usage *counts
		Error *problem
	}
}

// counts is a usage object. Its figures are running totals.
type counts struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Details    struct {
		Cached int64 `json:"cached_tokens"` // OpenAI counts these in Input too
	} `json:"input_tokens_details"`
}

// readEvent takes what it can: a field of an unexpected type is left empty.
func readEvent(data string) event {
	var e event
	_ = json.Unmarshal([]byte(data), &e)
	switch e.Type {
	case "message_start":
		var message struct{ Usage *counts }
		_ = json.Unmarshal(e.Message, &message)
		e.Usage = message.Usage
	case "error":
		if e.Error == nil {
			e.Error = &problem{Code: e.Code}
			_ = json.Unmarshal(e.Message, &e.Error.Message)
		}
	case "response.failed":
		e.Error = cmp.Or(e.Response.Error, &problem{Message: "the response failed"})
	}
	e.Usage = cmp.Or(e.Usage, e.Response.Usage)
	return e
}

// last reports whether the event ends a stream that went well.
func (e event) last() bool {
	return e.Type == "message_stop" || e.Type == "response.completed" || e.Type == "response.incomplete"
}

// written is how many bytes of output the event carries.
func (e event) written() int {
	if strings.HasSuffix(e.Type, ".delta") {
		return len(e.Delta)
	}
	var delta struct {
		Text, Thinking string
		JSON           string `json:"partial_json"`
	}
	_ = json.Unmarshal(e.Delta, &delta)
	return len(delta.Text) + len(delta.Thinking) + len(delta.JSON)
}

// meter follows one call's usage and reports it in increments.
type meter struct {
	spend func(Usage) error

	mu       sync.Mutex
	counted  Usage // the provider's latest figures
	written  int   // bytes of output since then
	reported Usage
}

func (m *meter) see(e event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written += e.written()
	if c := e.Usage; c != nil {
		// A later object leaves out the figures that have not changed.
		m.counted = Usage{
			Input:      max(m.counted.Input, c.Input-c.Details.Cached),
			Output:     max(m.counted.Output, c.Output),
			CacheRead:  max(m.counted.CacheRead, c.CacheRead+c.Details.Cached),
			CacheWrite: max(m.counted.CacheWrite, c.CacheWrite),
		}
		if c.Output > 0 {
			m.written = 0
		}
	}
}

// assume stands in for figures that never came, given the sizes of the request
// and the reply. Otherwise hanging up early would make a call free.
func (m *meter) assume(request, reply int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counted == (Usage{}) {
		m.counted.Input = int64(request / bytesPerToken)
		m.written += reply
	}
}

// report passes on whatever has changed since the last report.
func (m *meter) report() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, was := m.counted, m.reported
	now.Output += int64(m.written / bytesPerToken)
	if now == was {
		return nil
	}
	m.reported = now
	return m.spend(Usage{now.Input - was.Input, now.Output - was.Output, now.CacheRead - was.CacheRead, now.CacheWrite - was.CacheWrite})
}
