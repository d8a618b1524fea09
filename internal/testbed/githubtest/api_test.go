package githubtest_test

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/google/go-github/v60/github"

	"github.com/storyloop/storyloop/internal/testbed/githubtest"
)

func TestCredentialsAndPermissionsAreChecked(t *testing.T) {
	w := newWorld(t)
	w.equal(len(w.token), 520)
	w.equal(ok(w.app.Apps.Get(ctx, "")).GetSlug(), w.gh.App().Slug)
	key := must(jwt.ParseRSAPrivateKeyFromPEM(w.gh.App().PrivateKey))
	bearer := func(issuer int64, life time.Duration) string {
		claims := jwt.MapClaims{"iss": issuer, "iat": time.Now().Unix() - 60, "exp": time.Now().Add(life).Unix()}
		return "Bearer " + must(jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key))
	}
	id := w.gh.App().ID
	good := bearer(id, 9*time.Minute)
	w.expect(200, "GET", "/app", "", "Authorization", good)
	for _, bad := range []string{bearer(id+1, time.Minute), bearer(id, -time.Second), bearer(id, time.Hour), good[:len(good)-8] + "AAAAAAAA", "Bearer " + w.token} {
		w.expect(401, "GET", "/app", "", "Authorization", bad)
	}

	w.gh.SetPermission("issues", "read")
	w.expect(200, "GET", widgets+"/issues", "")
	w.expect(403, "POST", widgets+"/issues", `{"title":"x"}`)
	for login, want := range map[string]string{"maintainer": "write", "triager": "read", "reader": "read", "outsider": "none", "ci[bot]": "none"} {
		w.equal(ok(w.api.Repositories.GetPermissionLevel(ctx, "acme", "widgets", login)).GetPermission(), want)
	}

	w.gh.SetTokenLifetime(-time.Second)
	w.expect(401, "GET", widgets, "", "Authorization", "token "+ok(w.app.Apps.CreateInstallationToken(ctx, w.inst.ID, nil)).GetToken())
	tokens := fmt.Sprintf("/app/installations/%d/access_tokens", w.inst.ID)
	w.inst.Suspend()
	w.equal(ok(w.app.Apps.ListInstallations(ctx, nil))[0].SuspendedAt != nil, true)
	w.expect(403, "GET", widgets, "")
	w.expect(403, "POST", tokens, "", "Authorization", good)
	w.inst.Unsuspend()
	w.expect(200, "GET", widgets, "")
	w.inst.Remove()
	w.expect(401, "GET", widgets, "")
	w.expect(404, "POST", tokens, "", "Authorization", good)
}

func TestListsArePagedAndA304IsFree(t *testing.T) {
	w := newWorld(t)
	for n := range 999 {
		w.inst.NewRepo(fmt.Sprint("repo", n), nil)
	}
	seen := map[int64]bool{}
	for options := (&github.ListOptions{Page: 1, PerPage: 500}); options.Page != 0; {
		list, response, err := w.api.Apps.ListRepos(ctx, options)
		w.equal(len(must(list, err).Repositories), 100)
		for _, r := range list.Repositories {
			seen[r.GetID()] = true
		}
		options.Page = response.NextPage
	}
	w.equal(len(seen), 1000)

	const labelled = widgets + "/issues?labels=GO"
	issue := w.repo.OpenIssue("reader", "Title", "")
	before := w.expect(200, "GET", labelled, "")
	same := w.expect(304, "GET", labelled, "", "If-None-Match", before.header.Get("ETag"))
	w.equal(same.header.Get("X-RateLimit-Remaining"), before.header.Get("X-RateLimit-Remaining"))
	issue.Label("maintainer", "go")
	w.contains(w.expect(200, "GET", labelled, "", "If-None-Match", before.header.Get("ETag")).body, "Title")
	w.equal(w.expect(200, "GET", labelled+"&since=2999-01-01T00:00:00Z", "").body, "[]")
}

func TestBadRequestsAreRefusedAndCollected(t *testing.T) {
	w := newWorld(t)
	w.repo.OpenIssue("reader", "Title", "")
	comment := func(n int) string { return toJSON(map[string]any{"body": strings.Repeat("é", n)}) }
	w.expect(201, "POST", widgets+"/issues/1/comments", comment(65536))
	w.expect(422, "POST", widgets+"/issues/1/comments", comment(65537))
	w.expect(422, "POST", widgets+"/issues/1/comments", `{"text":"x"}`)
	w.expect(422, "POST", widgets+"/issues", toJSON(map[string]any{"title": strings.Repeat("x", 257)}))
	w.expect(422, "POST", widgets+"/labels", toJSON(map[string]any{"name": strings.Repeat("x", 51)}))
	w.expect(422, "POST", widgets+"/check-runs", toJSON(map[string]any{
		"name": "x", "head_sha": w.repo.Head("main"), "output": map[string]string{"title": "x", "summary": strings.Repeat("x", 65536)},
	}))
	w.expect(422, "GET", widgets+"/issues?state=shut", "")
	w.expect(422, "GET", widgets+"/issues?label=x", "")
	w.expect(404, "GET", widgets+"/nothing", "")
	w.contains(w.expect(200, "POST", "/graphql", `{"query":"{viewer{login}}"}`).body, "errors")
	w.violations = 9
}

func TestAnIssueKeepsItsHistory(t *testing.T) {
	w := newWorld(t)
	issues := w.api.Issues
	issue := w.repo.OpenIssue("outsider", "Title", "Body")
	edits := toJSON(map[string]any{
		"query":     `query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name){issue(number:$number){lastEditedAt editor{login __typename} userContentEdits(first:100){nodes{editedAt editor{login __typename}}}}}}`,
		"variables": map[string]any{"owner": "acme", "name": "widgets", "number": 1},
	})
	w.contains(w.expect(200, "POST", "/api/graphql", edits).body, `"editor":null,"lastEditedAt":null,"userContentEdits":{"nodes":[]`)
	issue.Edit("tidy[bot]", "New body")
	w.equal(regexp.MustCompile(`"login":"tidy"},"lastEditedAt":"2.*"Bot","login":"tidy".*"User","login":"outsider"`).MatchString(w.do("POST", "/graphql", edits).body), true)

	ok(issues.CreateLabel(ctx, "acme", "widgets", &github.Label{Name: new("a:b"), Color: new("00ff00")}))
	w.contains(w.expect(422, "POST", widgets+"/labels", `{"name":"A:B"}`).body, "already_exists")
	w.equal(ok(issues.GetLabel(ctx, "acme", "widgets", "a:b")).GetColor(), "00ff00")
	ok(issues.AddLabelsToIssue(ctx, "acme", "widgets", 1, []string{"a:b"}))
	must(issues.RemoveLabelForIssue(ctx, "acme", "widgets", 1, "a:b"))
	issue.Rename("outsider", "Other")
	issue.Close("maintainer")
	issue.Reopen("reader")
	var events []string
	for _, e := range ok(issues.ListIssueEvents(ctx, "acme", "widgets", 1, nil)) {
		events = append(events, e.GetEvent()+" "+e.Actor.GetLogin())
	}
	bot := w.gh.App().Login()
	w.equal(events, []string{"labeled " + bot, "unlabeled " + bot, "renamed outsider", "closed maintainer", "reopened reader"})

	id := ok(issues.CreateComment(ctx, "acme", "widgets", 1, &github.IssueComment{Body: new("first")})).GetID()
	ok(issues.EditComment(ctx, "acme", "widgets", id, &github.IssueComment{Body: new("second")}))
	listed := ok(issues.ListComments(ctx, "acme", "widgets", 1, nil))[0]
	w.equal([]string{listed.GetBody(), listed.User.GetType()}, []string{"second", "Bot"})
	w.equal(issue.Comments()[0].History, []string{"first"})
	issue.DeleteComment("maintainer", id)
	w.expect(404, "PATCH", fmt.Sprint(widgets, "/issues/comments/", id), `{"body":"x"}`)

	w.expect(404, "GET", issue.Attach([]byte("picture")), "")
	html := w.expect(200, "GET", widgets+"/issues/1", "", "Accept", "application/vnd.github.full+json").body
	w.equal(w.expect(200, "GET", regexp.MustCompile(`img src=\\"([^\\]+)`).FindStringSubmatch(html)[1], "").body, "picture")

	ok(issues.Create(ctx, "acme", "widgets", &github.IssueRequest{Title: new("Blocker"), Labels: &[]string{"x"}}))
	issue.BlockedBy(w.repo.Issues()[1])
	w.contains(w.expect(200, "GET", widgets+"/issues/1/dependencies/blocked_by", "").body, "Blocker")
	w.repo.DisableDependencies()
	w.expect(404, "GET", widgets+"/issues/1/dependencies/blocked_by", "")
}

func TestWhatMovedOrWentAnswersAsOnGitHub(t *testing.T) {
	w := newWorld(t)
	other := w.inst.NewRepo("other", nil)
	w.repo.OpenIssue("reader", "Locked", "").Lock("maintainer")
	w.repo.OpenIssue("reader", "Deleted", "").Delete("maintainer")
	w.repo.OpenIssue("reader", "Moved", "").Transfer("maintainer", other)
	w.expect(403, "POST", widgets+"/issues/1/comments", `{"body":"x"}`)
	w.expect(410, "GET", widgets+"/issues/2", "")
	for _, path := range []string{widgets, fmt.Sprint("/repositories/", w.repo.ID)} {
		w.equal(w.expect(301, "GET", path+"/issues/3/comments", "").header.Get("Location"), fmt.Sprint(w.gh.URL, "/repositories/", other.ID, "/issues/1/comments"))
	}
	w.repo.Rename("gadgets")
	w.expect(301, "GET", widgets, "")
	w.equal(ok(w.api.Repositories.Get(ctx, "acme", "widgets")).GetFullName(), "acme/gadgets")
	w.equal(len(ok(w.api.Issues.ListByRepo(ctx, "acme", "widgets", nil))), 1)
}

func TestAPullRequestGoesFromDraftThroughReviewToMerge(t *testing.T) {
	w := newWorld(t)
	pulls := w.api.PullRequests
	closes, quoted, byCommit := w.repo.OpenIssue("reader", "1", ""), w.repo.OpenIssue("reader", "2", ""), w.repo.OpenIssue("reader", "3", "")
	const open = `{"title":"T","head":"story","base":"main","draft":true,"body":"Closes #1, not ` + "`fixes #2`" + `"}`
	w.repo.Git("branch", "story", "main")
	w.contains(w.expect(422, "POST", widgets+"/pulls", open).body, "No commits between")
	w.repo.Commit("story", "Fixes #3", githubtest.Files{"a.txt": "one\n2\nthree\n"})
	w.expect(201, "POST", widgets+"/pulls", open)
	w.contains(w.expect(422, "POST", widgets+"/pulls", open).body, "already exists")
	listed := ok(pulls.List(ctx, "acme", "widgets", &github.PullRequestListOptions{Head: "acme:story"}))[0]
	w.equal(ok(w.api.Issues.ListByRepo(ctx, "acme", "widgets", nil))[0].IsPullRequest(), true)
	pull := w.repo.Pulls()[0]
	w.equal(pull.Draft(), true)
	w.expect(200, "POST", "/graphql", toJSON(map[string]any{
		"query":     `mutation($id:ID!){markPullRequestReadyForReview(input:{pullRequestId:$id}){clientMutationId}}`,
		"variables": map[string]string{"id": listed.GetNodeID()},
	}))
	w.equal(ok(pulls.Edit(ctx, "acme", "widgets", 4, &github.PullRequest{Title: new("Better")})).GetDraft(), false)

	thread := pull.Review("maintainer", githubtest.ChangesRequested, "", githubtest.Inline{Path: "a.txt", Line: 2, Body: "Why?"})[0]
	w.expect(201, "POST", fmt.Sprint(widgets, "/pulls/4/comments/", thread.ID, "/replies"), `{"body":"Shorter."}`)
	reply, reviews := ok(pulls.ListComments(ctx, "acme", "widgets", 4, nil))[1], ok(pulls.ListReviews(ctx, "acme", "widgets", 4, nil))
	w.equal([]any{reply.GetInReplyTo(), reply.GetDiffHunk(), reply.GetPullRequestReviewID(), reviews[1].GetState()},
		[]any{thread.ID, "@@ -1,3 +1,3 @@\n one\n-two\n+2", reviews[1].GetID(), "COMMENTED"})

	w.repo.Commit("main", "Conflict", githubtest.Files{"a.txt": "one\nII\nthree\n"})
	w.equal(ok(pulls.Get(ctx, "acme", "widgets", 4)).Mergeable, new(false))
	w.equal(pull.Merge("maintainer") != nil, true)
	w.repo.Commit("main", "Undo", githubtest.Files{"a.txt": "one\ntwo\nthree\n"})
	w.equal(ok(pulls.Get(ctx, "acme", "widgets", 4)).Mergeable, new(true))
	w.equal(pull.Squash("maintainer"), nil)
	merged, _ := w.repo.File("main", "a.txt")
	w.equal([]string{merged, closes.State(), quoted.State(), byCommit.State()}, []string{"one\n2\nthree\n", "closed", "open", "closed"})
	w.equal(ok(pulls.Get(ctx, "acme", "widgets", 4)).GetMerged(), true)
	w.contains(pull.Diff(), "+2")

	w.repo.DisableDrafts()
	w.contains(w.expect(422, "POST", widgets+"/pulls", open).body, "Draft pull requests are not supported")
}

func TestChecksStatusesAndLogsAreServed(t *testing.T) {
	w := newWorld(t)
	checks, sha := w.api.Checks, w.repo.Head("main")
	w.repo.AddCheckRun(sha, "test", "success", nil, "")
	red := w.repo.AddCheckRun(sha, "test", "failure", []githubtest.Annotation{{Path: "a.txt", Line: 2, Message: "wrong"}}, "FAIL")
	ok(checks.CreateCheckRun(ctx, "acme", "widgets", github.CreateCheckRunOptions{Name: "own", HeadSHA: sha, ExternalID: new("key"), Conclusion: new("success")}))
	list := func(o github.ListCheckRunsOptions) []*github.CheckRun {
		return ok(checks.ListCheckRunsForRef(ctx, "acme", "widgets", sha, &o)).CheckRuns
	}
	w.equal(len(list(github.ListCheckRunsOptions{})), 3) // the latest of each run
	w.equal(len(list(github.ListCheckRunsOptions{Filter: new("all")})), 3)
	w.equal(list(github.ListCheckRunsOptions{CheckName: new("test")})[0].GetConclusion(), "failure")
	w.equal(list(github.ListCheckRunsOptions{AppID: new(w.gh.App().ID)})[0].GetExternalID(), "key")
	w.equal(ok(checks.ListCheckRunAnnotations(ctx, "acme", "widgets", red.ID, nil))[0].GetMessage(), "wrong")
	log := ok(w.api.Actions.GetWorkflowJobLogs(ctx, "acme", "widgets", red.ID, 0))
	w.equal(w.expect(200, "GET", log.String(), "", "Authorization", "").body, "FAIL")
	for _, state := range []string{"failure", "success"} {
		w.repo.AddStatus(sha, "ci", state, "")
		w.equal(ok(w.api.Repositories.GetCombinedStatus(ctx, "acme", "widgets", "main", nil)).GetState(), state)
	}
}

func TestFaultsHappenAsAskedAndAreLogged(t *testing.T) {
	w := newWorld(t)
	issue := w.repo.OpenIssue("reader", "Title", "")
	inject := func(f githubtest.Fault) { w.gh.Intercept(func(githubtest.Request) githubtest.Fault { return f }) }
	const comments = widgets + "/issues/1/comments"
	seen := make(chan int, 10)
	w.gh.AfterHandler(func(githubtest.Request) { seen <- len(issue.Comments()) })
	inject(githubtest.Fault{Status: 502})
	w.expect(502, "POST", comments, `{"body":"refused"}`)
	inject(githubtest.Fault{LoseReply: true})
	w.expect(0, "POST", comments, `{"body":"kept"}`)
	w.equal([]int{<-seen, len(seen)}, []int{1, 0})
	log := w.gh.Requests()
	last := log[len(log)-1]
	w.equal([]any{last.Path, last.Status, last.Installation, last.Write}, []any{comments, 201, w.inst.ID, true})

	inject(githubtest.Fault{Limit: githubtest.SecondaryLimit, Status: 429, RetryAfter: 2 * time.Second})
	w.equal(w.expect(429, "GET", comments, "").header.Get("Retry-After"), "2")
	inject(githubtest.Fault{Limit: githubtest.PrimaryLimit})
	_, _, err := w.api.Repositories.Get(ctx, "acme", "widgets")
	w.equal(errors.As(err, new(*github.RateLimitError)), true)

	w.gh.Intercept(func(githubtest.Request) githubtest.Fault {
		go w.gh.Close()
		return githubtest.Fault{Hang: true}
	})
	w.expect(0, "POST", comments, `{"body":"hung"}`)
	w.equal(len(issue.Comments()), 1)
}

func TestTheManifestFlowAdoptsTheManifestOnce(t *testing.T) {
	w := newWorld(t)
	hook, _ := w.receiver()
	manifest := toJSON(map[string]any{
		"name": "My Loop", "url": "https://example.com", "redirect_url": "http://localhost/done", "setup_url": "http://localhost/installed",
		"hook_attributes": map[string]string{"url": hook}, "default_permissions": map[string]string{"contents": "read"},
	})
	page := w.expect(302, "POST", "/organizations/acme/settings/apps/new?state=s1", url.Values{"manifest": {manifest}}.Encode())
	query := must(url.Parse(page.header.Get("Location"))).Query()
	w.equal(query.Get("state"), "s1")
	config := ok(w.client(nil).Apps.CompleteAppManifest(ctx, query.Get("code")))
	w.equal([]string{config.GetSlug(), config.GetPEM()}, []string{"my-loop", string(w.gh.App().PrivateKey)})
	w.expect(404, "POST", "/app-manifests/"+query.Get("code")+"/conversions", "")
	w.expect(403, "GET", widgets+"/issues", "")
	w.contains(w.expect(302, "GET", config.GetHTMLURL()+"/installations/new", "").header.Get("Location"), "/installed?installation_id=")
	w.gh.WaitDeliveries()
	w.equal(w.gh.Deliveries()[0].Status, 202)
}
