package config

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/storyloop/storyloop/internal/atomicfile"
)

// Credentials identify the GitHub App.
type Credentials struct {
	AppID         int64  `json:"app_id"`
	PrivateKey    string `json:"private_key"`
	WebhookSecret string `json:"webhook_secret"`
}

// ErrNoCredentials means that setup has not been done.
var ErrNoCredentials = errors.New("the GitHub App has not been set up")

const credentialsFile = "github-app.json"

// Credentials returns those in the settings, or else those that setup stored.
func (c *Config) Credentials() (Credentials, error) {
	creds := Credentials{AppID: c.GitHub.AppID, WebhookSecret: c.GitHub.WebhookSecret}
	if creds.AppID != 0 {
		key, err := os.ReadFile(c.GitHub.PrivateKeyFile)
		if err != nil {
			return creds, fmt.Errorf("config: github.private_key_file: %w", err)
		}
		creds.PrivateKey = string(key)
		return creds, nil
	}
	path := filepath.Join(c.DataDir, credentialsFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return creds, ErrNoCredentials
	} else if err != nil {
		return creds, err
	}
	if err := json.Unmarshal(data, &creds); err != nil {
		return creds, fmt.Errorf("reading %s: %w", path, err)
	}
	if c.GitHub.WebhookSecret != "" {
		creds.WebhookSecret = c.GitHub.WebhookSecret
	}
	return creds, nil
}

// SaveCredentials stores what setup got from GitHub, for the owner's eyes only.
func (c *Config) SaveCredentials(creds Credentials) error {
	data, err := json.MarshalIndent(creds, "", "  ")
	if err != nil {
		return err
	}
	return c.save(credentialsFile, data)
}

// AdminTokenFile is where a generated admin token is kept.
func (c *Config) AdminTokenFile() string { return filepath.Join(c.DataDir, "admin-token") }

// EnsureAdminToken fills in AdminToken if the operator left it empty.
func (c *Config) EnsureAdminToken() (err error) {
	if c.AdminToken == "" {
		c.AdminToken, err = c.generated(filepath.Base(c.AdminTokenFile()))
	}
	return err
}

// NodeID names this data directory among the machines that share a database.
func (c *Config) NodeID() (string, error) { return c.generated("node-id") }

// generated returns a random value that is made once and kept in the data directory.
func (c *Config) generated(name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(c.DataDir, name))
	if value := strings.TrimSpace(string(data)); value != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return value, err
	}
	value := rand.Text()
	return value, c.save(name, []byte(value+"\n"))
}

func (c *Config) save(name string, data []byte) error {
	root, err := os.OpenRoot(c.DataDir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := atomicfile.Write(root, name, data, 0o600); err != nil {
		return err
	}
	// GitHub gives the App's key only once, so the rename must outlast a power cut.
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
