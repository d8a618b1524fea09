package github

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyGitHubsOwnHostsServeAttachments(t *testing.T) {
	for web, addresses := range map[string]map[string]bool{
		"https://github.com": {
			"https://github.com/user-attachments/assets/a":                          true,
			"https://private-user-images.githubusercontent.com/1/a.png?jwt=b":       true,
			"https://user-images.githubusercontent.com/1/a.png":                     true,
			"https://github-production-user-asset-6210df.s3.amazonaws.com/1/a.png":  true,
			"http://user-images.githubusercontent.com/1/a.png":                      false,
			"https://user-images.githubusercontent.com:8443/1/a.png":                false,
			"https://user-images.githubusercontent.com.example.test/a.png":          false,
			"https://user-images.githubusercontent.com@example.test/a.png":          false,
			"https://user-images.githubusercontent.com/1/../2/a.png":                false,
			"https://github-production-user-asset-another.s3.amazonaws.com/1/a.png": false,
			"https://camo.githubusercontent.com/a":                                  false,
			"https://github.com/acme/widgets/raw/main/a.png":                        false,
			"https://github.com/user-attachments/%2e%2e/acme/a.png":                 false,
			"http://github.com/user-attachments/assets/a":                           false,
			"/user-attachments/assets/a":                                            false,
		},
		"https://git.example.test": {
			"https://git.example.test/storage/user/1/files/a": true,
			"https://media.git.example.test/user/1/files/a":   true,
			"https://git.example.test/api/v3/user":            false,
			"https://other.git.example.test/user/1/files/a":   false,
		},
	} {
		for address, want := range addresses {
			if u, err := url.Parse(address); err != nil || isAttachment(u, web) != want {
				t.Errorf("%s: want %v (%v)", address, want, err)
			}
		}
	}
}

func TestAnAttachmentIsBoundedAndItsRedirectsKeepToTheRule(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was asked") }))
	defer elsewhere.Close()
	routes := http.NewServeMux()
	routes.Handle("/user-attachments/away", http.RedirectHandler(elsewhere.URL+"/user-attachments/a", http.StatusFound))
	routes.HandleFunc("/user-attachments/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, MaxImageSize+1)) })
	web := httptest.NewServer(routes)
	defer web.Close()
	repo := &Repo{app: &App{options: Options{APIURL: web.URL}}}
	if _, err := repo.Attachment(t.Context(), web.URL+"/user-attachments/away"); !errors.Is(err, ErrNotAttachment) {
		t.Errorf("a redirect gave %v", err)
	}
	if _, err := repo.Attachment(t.Context(), web.URL+"/user-attachments/large"); err == nil || !strings.Contains(err.Error(), "10 MB") {
		t.Errorf("a large file gave %v", err)
	}
}
