package security_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/testbed/githubtest"
	st "github.com/storyloop/storyloop/internal/testbed/servicetest"
)

func TestAnApprovalReleasesTheDiffThatWasShownAndNoOther(t *testing.T) {
	w := st.New(t, st.Options{Agent: scripted + `followup() {
		if told 'Undo it'; then git checkout "$STORYLOOP_BASELINE" -- CODEOWNERS; else echo more >>hello.txt; fi; finish
	}`})
	issue := w.Label(project(w, `printf "* @team-$n \033]hidden words\007\n" >CODEOWNERS; greet`, githubtest.Files{"CODEOWNERS": "* @owners\n"}), "Change the owners")
	ask := w.AwaitComment(issue.Issue, "ask", 1)
	w.Contains(ask, "protected paths", "-* @owners", "+* @team-1 <U+001B>]hidden words<U+0007>")
	w.Lacks(ask, "hello.txt")

	// Neither an outsider's approval nor a writer's plain reply releases it.
	issue.Comment("reader", "/storyloop approve")
	issue.Comment("maintainer", "Looks fine, but name the next team.")
	w.Contains(w.AwaitComment(issue.Issue, "ask", 2), "+* @team-2")
	unpushed(t, issue)
	issue.Comment("maintainer", "/storyloop approve")
	pull, _ := w.AwaitPull(issue)
	w.Contains(file(t, issue, "CODEOWNERS"), "team-2")

	pull.Comment("maintainer", "/storyloop Say more")
	w.AwaitEntries(issue, "round-finished", 1)
	w.Contains(file(t, issue, "hello.txt"), "more")
	pull.Comment("maintainer", "/storyloop Undo it")
	w.Contains(w.AwaitComment(pull.Issue, "ask", 1), "needs approval", "+* @owners")
	w.Contains(file(t, issue, "CODEOWNERS"), "team-2")
}

func TestAnApprovalGivenBeforeTheDiffIsPostedReleasesNothing(t *testing.T) {
	w := st.New(t, st.Options{Agent: scripted})
	posting := make(chan struct{})
	w.GitHub.Intercept(func(r githubtest.Request) githubtest.Fault {
		if strings.Contains(r.Body, "storyloop:ask:") {
			select {
			case <-posting:
			case <-t.Context().Done():
			}
		}
		return githubtest.Fault{}
	})
	issue := w.Label(project(w, `seq 20000 >CODEOWNERS; greet`, nil), "Name many owners")
	w.Await(issue, engine.Escalated)
	issue.Comment("maintainer", "/storyloop approve")
	close(posting)
	w.Contains(w.AwaitComment(issue.Issue, "unheeded", 1), "did nothing")
	unpushed(t, issue)

	w.Contains(w.AwaitComment(issue.Issue, "ask", 1), "only its start", "+++ b/CODEOWNERS\n")
	whole, err := os.ReadFile(filepath.Join(w.DataDir, "logs", "1", w.Story(issue).Entries("protected-diff")[0].Log))
	w.Must(err)
	w.Contains(string(whole), "\n+20000\n")
}

func TestAnOutsidersStoryNeedsApprovalWhereCIWouldGiveItSecrets(t *testing.T) {
	w := st.New(t, st.Options{Agent: scripted})
	start := func(author, on, dev string) st.Issue {
		repo := project(w, dev, githubtest.Files{".github/workflows/ci.yml": "on: " + on + "\nenv:\n  KEY: ${{ secrets.DEPLOY }}\n"})
		issue := st.Issue{Issue: repo.OpenIssue(author, "Add a greeting", "Please."), Repo: repo}
		issue.Label("maintainer", "storyloop")
		return issue
	}
	w.AwaitPull(start("maintainer", "pull_request", "greet"))
	w.AwaitPull(start("outsider", "{push: {branches: [main]}}", "greet"))

	issue := start("outsider", "pull_request", `echo begun >begun.txt; if [ $n = 1 ]; then block 'Which?'; else greet; fi`)
	w.Contains(w.AwaitComment(issue.Issue, "ask", 1), "Which?", "not pushed")
	unpushed(t, issue)
	issue.Comment("maintainer", "That one.")
	w.Contains(w.AwaitComment(issue.Issue, "ask", 2), "may give their secrets", "+begun", "+hello")
	unpushed(t, issue)
	issue.Comment("maintainer", "/storyloop approve")
	w.AwaitPull(issue)

	issue.Repo = project(w, "greet", githubtest.Files{".circleci/config.yml": "version: 2.1\n"})
	issue.Issue = issue.Repo.OpenIssue("outsider", "Add a greeting", "Please.")
	issue.Label("maintainer", "storyloop")
	w.Contains(w.AwaitComment(issue.Issue, "ask", 1), ".circleci", "may give its secrets", "+hello")
	unpushed(t, issue)
}

// leak hands the agent a secret, which it has no way of its own to get, and
// returns the shell that prints it.
func leak(w *st.World, secret string) string {
	w.Must(os.WriteFile(filepath.Join(w.Dir, "signals", "leak"), []byte(secret), 0o644))
	return "cat " + filepath.Join(w.Dir, "signals", "leak")
}

func TestAChangeWithASecretIsNeverPushed(t *testing.T) {
	w := st.New(t, st.Options{Agent: scripted})
	secret := leak(w, w.GitHub.App().WebhookSecret)
	for name, dev := range map[string]string{
		"encoded in a file": secret + " | base64 >note.txt", "as a name": `touch "note-$(` + secret + `)"`,
	} {
		issue := w.Label(project(w, `if [ $n = 1 ]; then `+dev+`; git add -A; git commit -qm leak; else rm note*; fi; greet`, nil), name)
		w.Contains(w.AwaitComment(issue.Issue, "ask", 1), "secrets")
		issue.Comment("maintainer", "/storyloop approve")
		w.AwaitComment(issue.Issue, "unheeded", 1)
		unpushed(t, issue)

		issue.Comment("maintainer", "Take it out.")
		w.AwaitPull(issue)
		w.Lacks(issue.Repo.Git("log", "--all", "--format=", "--name-only"), "note")
	}
}

func TestSecretsAreRedactedWhereverTextGoes(t *testing.T) {
	w := st.New(t, withModel("http://127.0.0.1:1")) // never called
	secret := leak(w, modelKey)
	repo := project(w, fmt.Sprintf(`%s; echo; if [ $n = 1 ]; then block "Is $(%[1]s) right?"; else greet "Used $(%[1]s)."; fi`, secret), githubtest.Files{
		st.PolicyFile: noReview + "[verify]\ncommands = ['echo checked $(" + secret + ")']\n",
	})
	// The commit's subject is cut in the middle of the key.
	issue := w.Label(repo, strings.Repeat("x", 50)+" "+modelKey)
	w.Contains(w.AwaitComment(issue.Issue, "ask", 1), "redacted")
	issue.Comment("maintainer", strings.Repeat("y", 1935)+" "+modelKey+" it is. "+strings.Repeat("z", 99))
	pull, story := w.AwaitPull(issue)
	w.AwaitStatus(issue, "ready for review")
	w.Until("the check run is there", func() bool { return len(repo.CheckRuns(pull.Head())) > 0 })

	journal, err := json.Marshal(story)
	w.Must(err)
	texts := []string{pull.Title(), pull.Body(), repo.CheckRuns(pull.Head())[0].Summary, repo.Git("log", pull.Branch), string(journal), w.Log(), w.Transcript()}
	for _, text := range texts {
		w.Contains(text, "redacted")
	}
	for _, c := range issue.Comments() {
		if c.Author != "maintainer" {
			texts = append(append(texts, c.Body), c.History...)
		}
	}
	w.Must(filepath.WalkDir(filepath.Join(w.DataDir, "logs"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // or it is a folder
		texts = append(texts, string(data))
		return err
	}))
	for _, text := range texts {
		w.Lacks(text, "sk-test", "0123456789")
		w.Lacks(text, w.GitHub.Tokens()...)
	}
}

func TestARefusedPushIsExplainedAndLosesNothing(t *testing.T) {
	w := st.New(t, st.Options{Agent: scripted})
	repo := project(w, "greet", nil)
	repo.RefusePushes("Changes must be made through a pull request.")
	w.GitHub.SetPermission("workflows", "")
	ruled := w.Label(repo, "Meet a ruleset")
	workflow := w.Label(project(w, "mkdir -p .github/workflows; echo 'on: push' >.github/workflows/ci.yml; greet", nil), "Add a workflow")
	w.Contains(w.AwaitComment(ruled.Issue, "ask", 1), "GitHub refused the push", "Changes must be made through a pull request.")
	w.Contains(w.AwaitComment(workflow.Issue, "ask", 1), "Workflows: read and write")

	w.Must(w.Stop())
	w.WipeCheckouts()
	repo.RefusePushes("")
	w.GitHub.SetPermission("workflows", "write")
	w.Start()
	ruled.Comment("maintainer", "It is allowed now.")
	workflow.Comment("maintainer", "It is allowed now.")
	w.Contains(w.AwaitComment(workflow.Issue, "ask", 2), "needs approval")
	workflow.Comment("maintainer", "/storyloop approve")
	for _, issue := range []st.Issue{ruled, workflow} {
		_, story := w.AwaitPull(issue)
		w.Ran(story, "dev")
		w.Contains(file(t, issue, "hello.txt"), "hello")
	}
}
