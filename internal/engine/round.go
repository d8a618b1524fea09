package engine

import (
	"cmp"
	"fmt"
	"slices"
)

// FeedbackKind says what a piece of feedback is.
type FeedbackKind string

// The kinds of feedback on a pull request.
const (
	Instruction FeedbackKind = "instruction" // a review's body, or a /storyloop comment
	Inline      FeedbackKind = "inline"      // a comment in a review thread
	RedCI       FeedbackKind = "ci"          // a failing check on the current head
	Conflict    FeedbackKind = "conflict"    // the base no longer merges
	Recheck     FeedbackKind = "recheck"     // run the checks again
)

// Feedback is one thing that a round must deal with.
type Feedback struct {
	Kind     FeedbackKind
	By, Text string // for red CI, the check's name and its evidence
	Thread   int64  // the first comment of an inline thread
	Path     string
	Line     int
	Hunk     string
	Earlier  []Note // what writers and the App said in the thread before
}

// Round is one pass over the feedback on a pull request.
type Round struct {
	Number    int
	Items     []Feedback
	From      string // the commit it began at
	Merged    bool   // the base was merged in, so there is a commit to publish
	Counted   bool   // charged to limits.max_pr_rounds, or exempt from it
	Unchanged bool   // it ends with answers and no commit
	Pushed    bool   // it added its commit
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

func (r *Round) answer(replies map[string]string) {
	for thread, text := range replies {
		if r.Replies == nil {
			r.Replies = map[string]string{}
		}
		r.Replies[thread] = text
	}
}

// Hear takes feedback. It starts a round if the story is idle, and otherwise
// waits for the next one.
func (s *Story) Hear(items ...Feedback) {
	s.Pending = append(s.Pending, items...)
	s.nextRound()
}

// AnswerWith takes a writer's review as the reply to a question in a round.
func (s *Story) AnswerWith(items ...Feedback) {
	s.Round.Items = append(s.Round.Items, items...)
	s.Record(Entry{Kind: "reply-received", By: items[0].By})
	s.rearm(Followup)
}

func (s *Story) nextRound() {
	if s.State() != PROpen || len(s.Pending) == 0 {
		return
	}
	s.Rounds++
	round := &Round{Number: s.Rounds, Items: s.Pending}
	s.Round, s.Pending = round, nil
	s.Used = Used{Unasked: s.Used.Unasked, TokensBefore: s.Used.TokensBefore}
	s.Phase, s.Then = Prepare, Verify
	if round.Has(Instruction, Inline, RedCI) {
		s.Then = Followup
	}
	if round.Has(Instruction, Inline) {
		round.Counted, s.Used.Unasked = true, 0
	}
	if round.Has(Recheck) {
		s.Proof = nil
	}
	s.Record(Entry{Kind: "round-started", Reason: string(round.Items[0].Kind), By: round.Items[0].By})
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
	halt := Halt{Cause: RoundsSpent, Reason: fmt.Sprintf("The pull request conflicts with its base after %d rounds that nobody asked for.", s.Used.Unasked)}
	if i := slices.IndexFunc(s.Round.Items, func(f Feedback) bool { return f.Kind == RedCI }); i >= 0 {
		item := s.Round.Items[i]
		halt.Reason, halt.Evidence = fmt.Sprintf("CI is still red after %d rounds: %q fails.", s.Used.Unasked, item.By), item.Text
	}
	s.Raise(halt)
}

// Pushed records that the story's branch on GitHub is now at Head.
func (s *Story) Pushed() {
	if s.Work.Tip == s.Work.Head {
		return
	}
	s.First(superseded + s.Work.Tip)
	s.Work.Tip = s.Work.Head
	s.Record(Entry{Kind: "branch-pushed", Path: s.Branch(), Commit: s.Work.Tip})
	if s.Round != nil && s.Halt == nil {
		s.Round.Pushed = true
		s.Report.Later = append(s.Report.Later, Revision{s.Work.Tip, cmp.Or(firstLine(s.Round.Summary), "Merged the base branch.")})
	}
}

const superseded = "superseded:"

// Superseded reports whether we have pushed a later commit on top of this
// one. GitHub can be slow to show that on the pull request.
func (s *Story) Superseded(commit string) bool { return s.Seen[superseded+commit] }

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
