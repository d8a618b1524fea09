package review_test

import (
	"strings"
	"testing"

	"github.com/storyloop/storyloop/internal/githubtest"
	st "github.com/storyloop/storyloop/internal/servicetest"
)

func TestWhatAForcePushRemovesInMidRoundStaysRemoved(t *testing.T) {
	w := start(t, st.Options{Agent: `
		dev() { echo hello >hello.txt; echo private >dump.txt; finish; }
		followup() { await "go-$n"; echo "ours $n" >>notes.txt; finish; }`})
	s := w.open(unreviewed)
	changed := func() string { return s.repo.Git("diff", "--name-only", "main..."+s.pull.Branch) }

	// They rebase onto a newer base, and leave a file out.
	s.pull.Comment("maintainer", "/storyloop add notes")
	w.AwaitPrinted("awaiting go-1")
	s.repo.Commit("main", "Add theirs", githubtest.Files{"theirs.txt": "theirs\n"})
	rewritten := s.repo.Commit("rewritten", "Greet", githubtest.Files{"hello.txt": "hello\n"})
	s.repo.Git("update-ref", "refs/heads/"+s.pull.Branch, rewritten)
	w.Signal("go-1")
	s.rounds(1)
	equal(t, "our commit's parents", s.repo.Git("log", "-1", "--format=%P", s.pull.Head()), rewritten)
	equal(t, "what the pull request changes", changed(), "hello.txt\nnotes.txt")

	// They rebase onto an older base. What the base gained since is not undone.
	s.pull.Comment("maintainer", "/storyloop add more")
	w.AwaitPrinted("awaiting go-2")
	s.repo.Git("update-ref", "refs/heads/older", s.repo.Git("rev-parse", "main^"))
	rewritten = s.repo.Commit("older", "Greet", githubtest.Files{"hello.txt": "hello again\n", "notes.txt": "ours 1\n"})
	s.repo.Git("update-ref", "refs/heads/"+s.pull.Branch, rewritten)
	w.Signal("go-2")
	s.rounds(2)
	equal(t, "what the pull request changes", changed(), "hello.txt\nnotes.txt")
	equal(t, "the files", s.file("hello.txt")+s.file("notes.txt"), "hello again\nours 1\nours 2\n")
}

func TestHistoryThatIsPurgedFromTheBaseIsNotPushedAgain(t *testing.T) {
	w := start(t, st.Options{Agent: `
		dev() { await dev; echo hello >hello.txt; finish; }
		followup() { await round; echo noted >notes.txt; finish; }`})
	repo := w.Repo(githubtest.Files{st.PolicyFile: unreviewed})
	repo.Commit("main", "Add a dump", githubtest.Files{"first.dump": "private\n"})
	repo.Commit("main", "Add a dump", githubtest.Files{"second.dump": "private\n"})
	purge := func() { repo.Git("update-ref", "refs/heads/main", repo.Git("rev-parse", "main^")) }

	issue := w.Label(repo, "Add a greeting")
	w.AwaitPrinted("awaiting dev")
	purge()
	w.Signal("dev")
	s := w.await(issue)
	w.Lacks(repo.Git("log", "--name-only", s.pull.Branch), "second.dump")
	s.check(1, "success")

	s.pull.Comment("maintainer", "/storyloop add notes")
	w.AwaitPrinted("awaiting round")
	purge()
	repo.Git("update-ref", "refs/heads/"+s.pull.Branch, repo.Commit("rewritten", "Greet", githubtest.Files{"hello.txt": "hello\n"}))
	w.Signal("round")
	s.rounds(1)
	w.Lacks(repo.Git("log", "--name-only", s.pull.Branch), ".dump")
	equal(t, "the files", s.file("hello.txt")+s.file("notes.txt"), "hello\nnoted\n")
}

func TestLaterSessionsAreToldWhatEarlierRoundsAskedFor(t *testing.T) {
	w := start(t, st.Options{Agent: `
		heard() { printf '%s\n' "$prompt" | grep '^Wish\|^> Wish' >heard.txt; }
		dev() { echo hello >hello.txt; heard; finish; }
		followup() { heard; finish; }`})
	s := w.open(unreviewed)
	s.remark("Wish one")
	s.rounds(1)
	equal(t, "the first round heard", s.file("heard.txt"), "Wish one\n")

	// A bare quote is how a writer passes on a bot's comment.
	thread := s.pull.Review("helpful[bot]", githubtest.Commented, "", githubtest.Inline{Path: "hello.txt", Line: 1, Body: "Wish two"})[0]
	s.pull.Reply("maintainer", thread.ID, "> Wish two")
	s.rounds(2)
	equal(t, "the second round heard", s.file("heard.txt"), "Wish one\n> Wish two\n")
	w.Contains(w.Transcript(), "maintainer wrote, on `hello.txt`, in a round of feedback that is over:")

	// One sync reads both, and the restart leaves the pull request.
	w.Kill()
	s.pull.Review("maintainer", githubtest.ChangesRequested, "Wish three")
	s.pull.Comment("maintainer", "/storyloop restart")
	w.Start()
	w.Until("a second pull request opens", func() bool { return len(s.repo.Pulls()) == 2 })
	heard, _ := s.repo.File(s.repo.Pulls()[1].Branch, "heard.txt")
	equal(t, "the new start heard", heard, "Wish one\n> Wish two\nWish three\n")
}

func TestWordsAfterACommandInAReviewReachTheSessionThatItStarts(t *testing.T) {
	w := start(t, st.Options{Agent: `followup() { if told 'Use teal'; then echo teal >colour.txt; finish; else block 'Which colour?'; fi; }`})
	s := w.open(unreviewed)
	s.remark("Paint it")
	w.AwaitComment(s.pull.Issue, "ask", 1)
	s.remark("/storyloop retry\nUse teal")
	w.Ran(s.rounds(1), "dev followup followup")
	equal(t, "the colour", s.file("colour.txt"), "teal\n")
	s.replies(2)
}

func TestAQuoteAloneInAThreadAnswersNoQuestion(t *testing.T) {
	w := start(t, st.Options{Agent: `followup() { block 'Which colour?'; }`})
	s := w.open(unreviewed)
	s.remark("Paint it")
	w.AwaitComment(s.pull.Issue, "ask", 1)
	w.Kill()
	s.remark("> Use mauve")
	s.pull.Comment("maintainer", "@reader what do you say?")
	w.Start()
	equal(t, "replies taken", len(w.AwaitEntries(s.issue, "comment-noted", 1).Entries("reply-received")), 0)
}

func TestStepsForAPersonAreClearedOneAtATime(t *testing.T) {
	w := start(t, st.Options{Agent: `
		leave() { sed -i '/^operator_actions:/d' "$STORYLOOP_SPEC"; front "operator_actions: [$1]"; status awaiting-operator; marker awaiting-operator; }
		dev() { echo hello >hello.txt; leave 'Create the bucket, Set the secret'; }
		followup() { leave 'Set the secret'; }`})
	s := w.open(unreviewed)
	equal(t, "steps", strings.Count(s.pull.Body(), "- [ ] "), 2)
	s.pull.Comment("maintainer", "/storyloop the bucket is there")
	s.rounds(1)
	w.Contains(s.pull.Body(), "- [ ] Set the secret")
	w.Lacks(s.pull.Body(), "Create the bucket")
}
