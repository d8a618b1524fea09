package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// forms returns the texts that give a secret away.
func forms(secret string) []string {
	digits := hex.EncodeToString([]byte(secret))
	all := []string{
		digits, strings.ToUpper(digits),
		url.QueryEscape(secret), url.PathEscape(secret),
		strings.TrimPrefix(url.UserPassword("", secret).String(), ":"),
		inJSON(secret, true), inJSON(secret, false),
	}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := enc.EncodeToString([]byte(secret))
		all = append(all, whole, strings.TrimRight(whole, "="))
		// Inside a longer text, such as a Basic credential, the secret starts at
		// one of three offsets and shares its first and last digits.
		for offset := range 3 {
			shifted := enc.EncodeToString(append(make([]byte, offset), secret...))
			all = append(all, shifted[(offset*8+5)/6:(offset+len(secret))*8/6])
		}
	}
	if strings.Contains(secret, "-----BEGIN ") && strings.Contains(secret, "\n") {
		// A key is found line by line, however it is indented. Its armour is
		// the same in every key, and no secret.
		for line := range strings.Lines(secret) {
			if !strings.Contains(line, "-----") {
				all = append(all, strings.TrimSpace(line))
			}
		}
	} else {
		all = append(all, secret)
		all = append(all, wrappedLines(secret)...)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(form string) bool { return len(form) < window })
}

// wrappedLines returns the lines that the base64 program prints for a secret,
// without the last digits, which depend on what follows it.
func wrappedLines(secret string) []string {
	const bytesPerLine = 57
	var lines []string
	for part := range slices.Chunk([]byte(secret), bytesPerLine) {
		lines = append(lines, base64.StdEncoding.EncodeToString(part)[:len(part)*8/6])
	}
	return lines
}

// inJSON returns s as it stands inside a JSON string.
func inJSON(s string, escapeHTML bool) string {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(escapeHTML)
	_ = enc.Encode(s) // a string always encodes, and a Builder takes every write
	return out.String()[1 : out.Len()-len("\"\n")]
}
