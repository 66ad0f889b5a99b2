package pg

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	keywordPair = regexp.MustCompile(`(?s)([^\s=]+)\s*=\s*('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)
	escapedChar = regexp.MustCompile(`(?s)\\(.)`)
	// urlParts splits as libpq does: the credentials end at the first @, unless a slash comes before it.
	urlParts = regexp.MustCompile(`(?s)^(postgres(?:ql)?://)(?:([^@/:]*)(:[^@/]*)?@)?([^/?]*)([^?]*)\??(.*)$`)
	hostPort = regexp.MustCompile(`[\[\]]|:\d*(,|$)`)
)

// connURL is a connection string in the form of a URL. Its parts are still encoded.
type connURL struct {
	// password begins with its colon, and path with its slash.
	scheme, user, password, hosts, path string
	query                               []string
}

func splitURL(connString string) (u connURL, ok bool) {
	part := urlParts.FindStringSubmatch(connString)
	if part == nil {
		return u, false
	}
	query := strings.FieldsFunc(part[6], func(char rune) bool { return char == '&' })
	return connURL{scheme: part[1], user: part[2], password: part[3], hosts: part[4], path: part[5], query: query}, true
}

func (u connURL) join() string {
	text := u.scheme
	if u.user+u.password != "" {
		text += u.user + u.password + "@"
	}
	text += u.hosts + u.path
	if len(u.query) > 0 {
		text += "?" + strings.Join(u.query, "&")
	}
	return text
}

// tidy undoes what editors and copying do to a connection string.
func tidy(connString string) string {
	connString = strings.TrimSpace(strings.TrimPrefix(connString, "\uFEFF"))
	if scheme, rest, ok := strings.Cut(connString, "://"); ok && (strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql")) {
		return strings.ToLower(scheme) + "://" + rest
	}
	return connString
}

// spillsPassword reports whether a URL has a bare @ or / in its password, the rest of which
// would be taken for the host or the database, and printed.
func spillsPassword(connString string) bool {
	u, _ := splitURL(connString)
	_, afterAt, _ := strings.Cut(u.path, "@")
	return strings.Contains(u.hosts, "@") || strings.Contains(afterAt, "/")
}

// statedParameters returns a connection string's key=value pairs, and a URL's hosts.
func statedParameters(connString string) parameters {
	stated := parameters{}
	u, _ := splitURL(connString)
	if hosts := hostPort.ReplaceAllString(u.hosts, "$1"); hosts != "" {
		stated["host"], _ = url.PathUnescape(hosts)
	}
	filterParameters(connString, func(key, value string) bool {
		stated[key] = value
		return true
	})
	return stated
}

// filterParameters rewrites a connection string with only the key=value pairs that keep accepts.
func filterParameters(connString string, keep func(key, value string) bool) string {
	u, ok := splitURL(connString)
	if !ok {
		return keywordPair.ReplaceAllStringFunc(connString, func(pair string) string {
			part := keywordPair.FindStringSubmatch(pair)
			value := part[2]
			if len(value) >= 2 && value[0] == '\'' {
				value = value[1 : len(value)-1]
			}
			if keep(part[1], escapedChar.ReplaceAllString(value, "$1")) {
				return pair
			}
			return ""
		})
	}
	var kept []string
	for _, pair := range u.query {
		rawKey, rawValue, _ := strings.Cut(pair, "=")
		key, _ := url.PathUnescape(strings.TrimSpace(rawKey))
		value, _ := url.PathUnescape(strings.TrimSpace(rawValue))
		if keep(key, value) {
			kept = append(kept, pair)
		}
	}
	u.query = kept
	return u.join()
}

// withParameter sets a parameter in a connection string of either form.
func withParameter(connString, key, value string) string {
	connString = filterParameters(connString, func(other, _ string) bool { return other != key })
	if u, ok := splitURL(connString); ok {
		u.query = append(u.query, key+"="+strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
		return u.join()
	}
	// It goes first, since a last key with no value would take it for one.
	return key + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "' " + connString
}

// withoutURLPassword removes the password that follows a URL's user.
func withoutURLPassword(connString string) string {
	if u, ok := splitURL(connString); ok {
		u.password = ""
		return u.join()
	}
	return connString
}
