package gateway

import (
	"cmp"
	"net/http"
	"strings"
)

// API is the protocol that a provider speaks.
type API string

const (
	Anthropic API = "anthropic" // Messages
	OpenAI    API = "openai"    // Responses
	Both      API = "both"      // whichever the program calls; needs a BaseURL
)

// Model is a provider and the key for it.
type Model struct {
	API     API
	BaseURL string // as the vendor's SDK takes it; empty: the vendor's
	Key     string
}

// endpoint is where a call goes.
type endpoint struct {
	api  API
	url  string
	free bool // it only counts tokens: it costs nothing and proves nothing
}

// endpoint maps a request to the provider. No part of the URL that it returns
// is the caller's text.
func (m *Model) endpoint(r *http.Request) (endpoint, bool) {
	if m == nil || r.Method != http.MethodPost || m.API == Both && m.BaseURL == "" {
		return endpoint{}, false
	}
	base := strings.TrimRight(m.BaseURL, "/")
	var e endpoint
	switch path := r.URL.Path; path {
	case "/v1/messages", "/v1/messages/count_tokens":
		base = strings.TrimSuffix(cmp.Or(base, "https://api.anthropic.com"), "/v1")
		e = endpoint{api: Anthropic, url: base + path, free: path != "/v1/messages"}
		if r.URL.Query().Get("beta") == "true" {
			e.url += "?beta=true"
		}
	case "/v1/responses":
		base = cmp.Or(base, "https://api.openai.com")
		if strings.Count(base, "/") == 2 { // a host alone
			base += "/v1"
		}
		e = endpoint{api: OpenAI, url: base + "/responses"}
	default:
		return endpoint{}, false
	}
	return e, m.API == e.api || m.API == Both
}

// minSecret is the shortest key that is treated as a secret. Local servers
// take words such as "none", and replacing those would corrupt the model's code.
const minSecret = 8

// scrub keeps a provider that echoes the key from showing it to the agent.
func (m *Model) scrub(text string) string {
	if len(m.Key) < minSecret {
		return text
	}
	text = strings.ReplaceAll(text, m.Key, Placeholder)
	return strings.ReplaceAll(text, strings.ReplaceAll(m.Key, "/", `\/`), Placeholder) // as some JSON encoders write it
}
