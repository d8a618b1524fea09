package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Round is one pass over the feedback on a pull request.
type Round struct {
	Number    int
	Items     []Feedback
	From      string // the commit it began at
	Merged    bool   // the base was merged in, so there is a commit to publish
	Counted   bool   // charged to limits.max_pr_rounds, or exempt from it
	Unchanged bool   // it ends with answers and no commit
	Pushed    bool   // it has put a commit on the branch
	Summary   string
	Replies   map[string]string // by thread
}

// Has reports whether the round holds feedback of any of the kinds.
func (r *Round) Has(kinds ...FeedbackKind) bool {
	return slices.ContainsFunc(r.Items, func(f Feedback) bool { return slices.Contains(kinds, f.Kind) })
}

// Threads lists the review threads that the round must answer.
func (r *Round) Threads() []int64 {
	var threads []int64
	for _, item := range r.Items {
		if item.Kind == Inline && !slices.Contains(threads, item.Thread) {
			threads = append(threads, item.Thread)
		}
	}
	return threads
}

// PullOf returns the pull request that a thread is on. That is not the story's
// if it was closed in mid-round and the story was continued.
func (r *Round) PullOf(thread int64) int {
	return r.Items[slices.IndexFunc(r.Items, func(f Feedback) bool { return f.Thread == thread })].On
}

// AnswersOnly reports whether the round can end without touching the branch.
// It cannot once a question has pushed unfinished work there, nor once a reply
// has merged the base in: dropping that merge's files would undo the base's work.
func (r *Round) AnswersOnly() bool { return r.Unchanged && !r.Pushed && !r.Merged }

// NeedsReport reports whether the round's end calls for a comment. Where
// threads hold all the feedback, their replies say it all.
func (r *Round) NeedsReport() bool {
	return r.Has(Instruction, RedCI) || r.Pushed && (r.Merged || !r.Has(Inline))
}

func (r *Round) answer(replies map[string]string) {
	for thread, text := range replies {
		if r.Replies == nil {
			r.Replies = map[string]string{}
		}
		r.Replies[thread] = text
	}
}

// Rerun takes a press of the check run's re-run button.
func (s *Story) Rerun(by string) {
	switch {
	case s.State().NeedsPerson() && s.Phase == Verify:
		s.Obey(Retry, by) // the failed checks are what it asks about
	case s.Pull.Number != 0:
		s.Hear(Feedback{Kind: Recheck, By: by})
	}
}

func (s *Story) nextRound() {
	if s.State() != PROpen || len(s.Pending) == 0 {
		return
	}
	items := s.Pending
	s.Rounds++
	s.Round, s.Pending = &Round{Number: s.Rounds}, nil
	s.Used = Used{Unasked: s.Used.Unasked, TokensBefore: s.Used.TokensBefore}
	s.Phase, s.Then = Prepare, Verify
	s.addToRound(items)
	s.Record(Entry{Kind: "round-started", Reason: string(items[0].Kind), By: items[0].By})
}

func (s *Story) addToRound(items []Feedback) {
	round := s.Round
	round.Items = append(round.Items, items...)
	if round.Has(Instruction, Inline, RedCI) {
		s.Then = Followup
	}
	if round.Has(Instruction, Inline) {
		round.Counted, s.Used.Unasked = true, 0
	}
	if round.Has(Recheck) {
		// A review that was cut short is the other half of the evidence.
		s.Proof, s.ReviewDue = nil, s.ReviewDue || s.Report.CutShort
	}
}

const unsure = "mergeable-unknown:"

// LookAgain is told whether GitHub knows yet if the pull request can be merged.
// While it does not, LookAgain gives a few growing pauses after which to ask
// again, and then zero.
func (s *Story) LookAgain(known bool) time.Duration {
	const tries = 6
	if known {
		maps.DeleteFunc(s.Seen, func(event string, _ bool) bool { return strings.HasPrefix(event, unsure) })
		return 0
	}
	for n := 1; n <= tries; n++ {
		if s.First(fmt.Sprint(unsure, n)) {
			return Backoff(n)
		}
	}
	return 0
}

// countRound charges a round that nobody asked for, once it needs an agent.
func (s *Story) countRound() {
	if s.Round.Counted {
		return
	}
	if s.Used.Unasked < s.Project.Policy.Limits.MaxPRRounds {
		s.Round.Counted = true
		s.Used.Unasked++
		return
	}
	spent := fmt.Sprintf("%d rounds", s.Used.Unasked)
	if s.Used.Unasked == 1 {
		spent = "1 round"
	}
	halt := Halt{Cause: RoundsSpent, Reason: "The pull request conflicts with its base after " + spent + " that nobody asked for."}
	if i := slices.IndexFunc(s.Round.Items, func(f Feedback) bool { return f.Kind == RedCI }); i >= 0 {
		item := s.Round.Items[i]
		halt.Reason, halt.Evidence = fmt.Sprintf("CI is still red after %s: %q fails.", spent, item.By), item.Text
	}
	s.Raise(halt)
}

// Pushed records that the story's branch on GitHub is now at Head. It may be
// told so twice.
func (s *Story) Pushed() {
	round := s.Round
	if s.Work.Tip != s.Work.Head {
		s.First(superseded + s.Work.Tip)
		s.Work.Tip = s.Work.Head
		s.Record(Entry{Kind: "branch-pushed", Path: s.Branch(), Commit: s.Work.Tip})
		if round != nil {
			round.Pushed = true
		}
	}
	listed := slices.ContainsFunc(s.Report.Later, func(r Revision) bool { return r.Commit == s.Work.Tip })
	if round == nil || !round.Pushed || s.Halt != nil || listed {
		return
	}
	unexplained := "Fixed a failing check."
	if round.Merged {
		unexplained = "Merged the base branch."
	}
	s.Report.Later = append(s.Report.Later, Revision{s.Work.Tip, cmp.Or(firstLine(round.Summary), unexplained)})
}

const superseded = "superseded:"

// Superseded reports whether we have just pushed a later commit on top of this
// one. GitHub can be slow to show that on the pull request, but if it lasts,
// a person has moved the branch back.
func (s *Story) Superseded(commit string) bool {
	const lag = 5 * time.Minute
	n := len(s.Steps)
	return s.Seen[superseded+commit] && (n == 0 || s.Now.Sub(s.Steps[n-1].Ended) < lag)
}

// Published ends the story's first pass, or a round, with the pull request
// up to date.
func (s *Story) Published(pull Pull) {
	kind := "pr-opened"
	if s.Pull.Number == pull.Number {
		kind = "round-finished"
	}
	s.end("published")
	s.Record(Entry{Kind: kind, Path: pull.URL, Commit: s.Work.Tip})
	pull.Closed = s.Pull.Closed
	s.Pull, s.Phase, s.Round, s.Trouble = pull, Done, nil, Trouble{}
	s.nextRound()
}

// Merge ends the story for good.
func (s *Story) Merge() {
	s.Merged = true
	s.Record(Entry{Kind: "pr-merged", Path: s.Pull.URL})
}
