package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// FaultKind says what is wrong with an agent's surroundings.
type FaultKind string

const (
	RateLimit FaultKind = "rate-limit"
	Outage    FaultKind = "outage"
	Auth      FaultKind = "auth"
	Billing   FaultKind = "billing"
	Missing   FaultKind = "missing"  // a program, key or skill
	Rejected  FaultKind = "rejected" // a request that can never work, such as for an unknown model
)

// Fault is a failure that is not the agent's doing.
type Fault struct {
	Kind       FaultKind
	Detail     string
	RetryAfter time.Duration // zero: the provider did not say
}

// Temporary reports whether waiting can help.
func (f Fault) Temporary() bool { return f.Kind == RateLimit || f.Kind == Outage }

// problem is a provider's error object, in either API.
type problem struct {
	Type    string `json:"type"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

// Providers report spent credit as 400 or 429 and errors in a stream with no
// status at all, so the words count as well.
var (
	billingWords   = regexp.MustCompile(`(?i)billing_|insufficient_quota|usage_not_included|credit balance|specified .*usage limits`)
	overflowWords  = regexp.MustCompile(`(?i)context_length_exceeded|prompt is too long|context (window|limit)|request_too_large`)
	rateLimitCodes = regexp.MustCompile(`rate_limit|slow_down`)
	authCodes      = regexp.MustCompile(`authentication|permission|invalid_api_key`)
	rejectedCodes  = regexp.MustCompile(`invalid_|not_found`)
)

// classify names the fault in an error, whose status is 200 if it came inside
// a stream. A conversation that outgrew the model is no fault: the CLI can
// compact it, and a fresh session would not meet it.
func classify(status int, header http.Header, p problem) *Fault {
	code := p.Type + " " + p.Code
	is := func(codes *regexp.Regexp) bool { return status == http.StatusOK && codes.MatchString(code) }
	kind := Outage
	switch {
	case status == 402 || billingWords.MatchString(code+" "+p.Message):
		kind = Billing
	case status == 429 || is(rateLimitCodes):
		kind = RateLimit
	case status == 401 || status == 403 || is(authCodes):
		kind = Auth
	case status < 500 && overflowWords.MatchString(code+" "+p.Message):
		return nil
	case status >= 300 && status < 500 && status != 408 && status != 409 || is(rejectedCodes):
		kind = Rejected
	}
	answer := strconv.Itoa(status)
	if status == http.StatusOK {
		answer = "with an error in mid-reply"
	}
	if name := cmp.Or(p.Code, p.Type); name != "" {
		answer += " (" + name + ")"
	}
	detail := fmt.Sprintf("the provider answered %.100s: %.500s", answer, strings.Join(strings.Fields(p.Message), " "))
	return &Fault{Kind: kind, Detail: detail, RetryAfter: retryAfter(header)}
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if wait, err := time.ParseDuration(value + "s"); err == nil {
		return max(wait, 0)
	}
	if when, err := http.ParseTime(value); err == nil {
		return max(time.Until(when), 0)
	}
	return 0
}
