package engine

import "time"

// Entry is one line of a story's journal. Kind says which fields are set.
type Entry struct {
	Time          time.Time `json:"time"`
	Kind          string    `json:"kind"`
	Session       int       `json:"session,omitempty"`
	Role          Phase     `json:"role,omitempty"`
	Verdict       string    `json:"verdict,omitempty"`
	Status        string    `json:"status,omitempty"`
	Path          string    `json:"path,omitempty"`
	Reason        string    `json:"reason,omitempty"`
	By            string    `json:"by,omitempty"`
	Command       string    `json:"command,omitempty"`
	Exit          *int      `json:"exit_code,omitempty"`
	Output        string    `json:"output,omitempty"`
	Log           string    `json:"log,omitempty"` // names the full output on the machine that ran it
	Commit        string    `json:"commit,omitempty"`
	Contradiction bool      `json:"contradiction,omitempty"`
}

// Record adds entries to the journal.
func (s *Story) Record(entries ...Entry) {
	for _, e := range entries {
		e.Time = s.Now
		s.Log = append(s.Log, e)
	}
}

// Step is one row of the story's timeline.
type Step struct {
	Phase          Phase
	Result         string // empty while it runs
	Started, Ended time.Time
	TokensBefore   int64
	Tokens         int64
}

// Duration is how long a finished step took.
func (s Step) Duration() time.Duration { return max(s.Ended.Sub(s.Started), 0) }

// Begin opens a timeline row for the current phase. A step that is retried
// after a crash or an outage continues its row.
func (s *Story) Begin() {
	if open := s.openStep(); open != nil && open.Phase == s.Phase {
		return
	}
	s.end("interrupted")
	s.Steps = append(s.Steps, Step{Phase: s.Phase, Started: s.Now, TokensBefore: s.Spend.Tokens()})
}

func (s *Story) end(result string) {
	if open := s.openStep(); open != nil {
		open.Result, open.Ended, open.Tokens = result, s.Now, s.Spend.Tokens()-open.TokensBefore
	}
}

func (s *Story) openStep() *Step {
	if n := len(s.Steps); n > 0 && s.Steps[n-1].Result == "" {
		return &s.Steps[n-1]
	}
	return nil
}

// Worked is the time spent in finished steps, without the waits between them.
func (s *Story) Worked() time.Duration {
	var total time.Duration
	for _, step := range s.Steps {
		total += step.Duration()
	}
	return total
}
