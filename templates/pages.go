package templates

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
)

//go:embed pages
var pageFiles embed.FS

var pages = template.Must(template.ParseFS(pageFiles, "pages/*.html"))

func page[View any](w http.ResponseWriter, status int, name string, view View) {
	var out bytes.Buffer
	if err := pages.ExecuteTemplate(&out, name+".html", view); err != nil {
		panic(err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the browser has gone
}

// Problem is the page for a request that cannot be served.
func Problem(w http.ResponseWriter, status int, message string) { page(w, status, "problem", message) }

// Setup is the form that sends the App's manifest to GitHub.
type Setup struct {
	Key, Organisation string
	Action, Manifest  string
	Webhooks          bool
}

// SetupPage offers to create the App.
func SetupPage(w http.ResponseWriter, s Setup) { page(w, http.StatusOK, "setup", s) }

// SetupDonePage says what to do once the App is installed.
func SetupDonePage(w http.ResponseWriter, label string) { page(w, http.StatusOK, "done", label) }
