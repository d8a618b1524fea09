package engine

import (
	"fmt"
	"time"
)

// WaitKind says what ends a wait.
type WaitKind string

// The kinds of wait.
const (
	ForClock  WaitKind = "clock"  // until Until
	ForIssue  WaitKind = "issue"  // until the issues that block this one close
	ForAccess WaitKind = "access" // until the App can reach the repository again
)

// Wait holds a story that will go on with no person's help.
type Wait struct {
	Kind   WaitKind
	Reason string
	Until  time.Time
}

// Trouble counts failures in a row of the current step.
type Trouble struct {
	Count   int
	Unknown int       // those of no known kind
	Since   time.Time // when the provider first failed
}

// Await makes the story wait.
func (s *Story) Await(w Wait) {
	if s.Wait == nil || s.Wait.Reason != w.Reason {
		s.Record(Entry{Kind: "story-waiting", Reason: w.Reason})
	}
	s.Wait = &w
}

// Release ends a wait of the given kind, if that is what the story waits for
// and any time it named has come.
func (s *Story) Release(kind WaitKind) {
	if s.Wait != nil && s.Wait.Kind == kind && !s.Now.Before(s.Wait.Until) {
		s.Wait = nil
	}
}

// Backoff is the pause after n failures in a row: a second, doubling up to
// five minutes.
func Backoff(n int) time.Duration {
	return min(time.Second<<min(max(n-1, 0), 9), 5*time.Minute)
}

func (s *Story) stumble() int {
	s.Trouble.Count++
	return s.Trouble.Count
}

// Outage waits out trouble at GitHub, however long it lasts, and at least
// until notBefore.
func (s *Story) Outage(reason string, notBefore time.Time) {
	until := s.Now.Add(Backoff(s.stumble()))
	if notBefore.After(until) {
		until = notBefore
	}
	s.Await(Wait{Kind: ForClock, Reason: reason, Until: until})
}

// Failed handles an error of no known kind: a few retries, then a person.
func (s *Story) Failed(problem string) {
	const tries = 5
	s.Trouble.Unknown++
	switch n := s.stumble(); {
	case s.Trouble.Unknown >= tries && s.Halt == nil:
		s.Raise(Halt{Cause: Environment, Reason: fmt.Sprintf("The %s step keeps failing.", s.Phase), Evidence: problem})
	default:
		s.Await(Wait{Kind: ForClock, Reason: "A step failed and will be tried again: " + problem, Until: s.Now.Add(Backoff(n))})
	}
}

// Fault is something outside the work that ended a turn.
type Fault struct {
	Kind       FaultKind
	Reason     string
	Evidence   string
	RetryAfter time.Duration
}

// FaultKind says how a fault is handled.
type FaultKind string

// The kinds of fault. None costs an attempt.
const (
	Lasting     FaultKind = "lasting"      // a refused key, spent credit, a missing program
	Passing     FaultKind = "passing"      // a rate limit or an outage
	StoryBudget FaultKind = "story-budget" // the operator's budget for one story
	DayBudget   FaultKind = "day-budget"   // the operator's budget for the day
)

// Suffer holds the story as the fault demands.
func (s *Story) Suffer(f Fault) {
	switch f.Kind {
	case StoryBudget:
		s.Raise(Halt{Cause: TokensSpent, Reason: f.Reason})
	case DayBudget:
		s.Trouble = Trouble{} // the hours until tomorrow are not the provider's
		s.Await(Wait{Kind: ForClock, Reason: f.Reason, Until: s.Now.Add(f.RetryAfter)})
	case Passing:
		if s.Trouble.Since.IsZero() {
			s.Trouble.Since = s.Now
		}
		pause := max(f.RetryAfter, 2*Backoff(s.stumble()))
		left := s.Trouble.Since.Add(s.Project.Policy.QuotaWaitMax()).Sub(s.Now)
		if left > 0 {
			s.Await(Wait{Kind: ForClock, Reason: f.Reason, Until: s.Now.Add(min(pause, left))})
			return
		}
		f.Reason += " That has lasted longer than limits.quota_wait_max_min."
		fallthrough
	default:
		s.Raise(Halt{Cause: Environment, Reason: f.Reason, Evidence: f.Evidence})
	}
}
