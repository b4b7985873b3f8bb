package secret

import (
	"slices"
	"strings"
)

// span is the position of a secret in a text. A span never contains a newline.
type span struct {
	from, to int
	name     string
}

// The characters that end a word. In output, a quote ends a word; in a variable's value, it may be part of a password.
const (
	spaces    = " \t\r\n"
	wordStops = spaces + "\"'`<>"
)

// byForm finds the secrets that are recognizable by their form, even if no variable holds them.
func byForm(text, stops string) []span {
	return slices.Concat(inURLs(text, stops), inPairs(text), afterPrefixes(text), inPrivateKeys(text))
}

// inURLs finds the passwords and tokens in URLs.
// It does not use net/url, as a URL in an error message is often malformed.
func inURLs(text, stops string) (found []span) {
	const mark, shortestToken = "://", 12
	parts := strings.Split(text, mark)
	from := len(parts[0]) + len(mark)
	for _, part := range parts[1:] {
		word := before(part, stops)
		end := endOfUser(word)
		if end < 0 && !strings.Contains(word, "/") && wasCut(text, from+len(strings.TrimSuffix(word, "…"))) {
			end = len(strings.TrimSuffix(word, "…"))
		}
		user, password, _ := strings.Cut(word[:max(end, 0)], ":")
		afterPort := strings.TrimLeft(password, digits)
		isPort := afterPort != password && (strings.IndexAny(afterPort, "/ ") == 0 || !strings.Contains(word, "@"))
		if !strings.ContainsAny(user, "/?[") {
			if isToken(user, shortestToken) {
				found = append(found, span{from, from + len(user), "token"})
			}
			if password != "" && !isPort && !isPlaceholder(password) {
				found = append(found, span{from + len(user) + 1, from + end, "password"})
			}
		}
		from += len(part) + len(mark)
	}
	return found
}

// endOfUser finds the @ before the host. It allows for a password with an @ or a slash that is not escaped.
func endOfUser(word string) int {
	first := strings.IndexByte(word, '@')
	if first < 0 {
		return -1
	}
	return first + strings.LastIndexByte(before(word[first:], "/?,"), '@')
}

// isPlaceholder reports whether a value is a reference to a variable, or is masked already.
func isPlaceholder(value string) bool {
	name, isVariable := strings.CutPrefix(value, "$")
	isInVariable := func(c byte) bool { return isUpper(c) || isDigit(c) || c == '_' }
	if isVariable && (strings.IndexAny(name, "{(") == 0 || all(name, isInVariable)) {
		return true
	}
	return strings.HasPrefix(value, opening) || strings.Trim(value, "*") == ""
}

// inPairs finds ?token=x, --password=x, PASSWORD=x and "password": "x".
func inPairs(text string) (found []span) {
	for i := 0; i < len(text); i++ {
		if text[i] != '=' && text[i] != ':' {
			continue
		}
		end := len(strings.TrimRight(text[:i], `\"'`))
		start := end
		for start > 0 && isInName(text[start-1]) {
			start--
		}
		name := text[start:end]
		if name == "" {
			continue
		}
		hint := hintOf(name)
		if hint < doubtful {
			continue
		}
		inQuery := start > 0 && (text[start-1] == '?' || text[start-1] == '&')
		isSetting := inQuery || name[0] == '-' || name == strings.ToUpper(name)
		from, value := valueAfter(text, i, inQuery)
		// A pair that is not a setting may be code in a trace, such as sorted(rows, key=len).
		isCode := !isSetting && (name == "key" || name == "keys" || name == value || strings.ContainsAny(value, "()"))
		if !isCode && len(value) >= shortestSecret && hint.isSecret(value) && !isPlaceholder(value) {
			found = append(found, span{from, from + len(value), strings.TrimLeft(name, "-")})
		}
		if value != "" {
			i = from + len(value) - 1
		}
	}
	return found
}

// valueAfter returns the value after the = or : at index sign. After a colon, an unquoted word must look random.
func valueAfter(text string, sign int, inQuery bool) (from int, value string) {
	const shortestToken = 12
	rest := text[sign+1:]
	if text[sign] == ':' {
		rest = strings.TrimPrefix(rest, " ")
	}
	if quoted := strings.TrimLeft(rest, `\`); !inQuery && quoted != "" && (quoted[0] == '"' || quoted[0] == '\'') {
		value = strings.TrimRight(before(quoted[1:], quoted[:1]+"\n"), `\`)
		return len(text) - len(quoted) + 1, value
	}
	const stops = wordStops + `&;\`
	if text[sign] == '=' {
		value = strings.TrimSuffix(before(rest, stops), ",")
	} else if word := before(rest, stops+":"); isToken(word, shortestToken) {
		value = word
	}
	return len(text) - len(rest), value
}

// prefixes begin the tokens of well-known services, a JSON web token, or the credentials in an HTTP header.
// A prefix that ends in a space or a slash is not part of the secret.
var prefixes = []string{
	"ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "npm_", "xoxb-", "xoxp-", "xapp-", "sk_live_",
	"sk_test_", "rk_live_", "whsec_", "sk-", "AKIA", "ASIA", "AIza", "SG.", "eyJ", "Bearer ", "Basic ",
	"hooks.slack.com/services/", "discord.com/api/webhooks/",
}

func afterPrefixes(text string) (found []span) {
	const shortestToken = 12
	isInToken := func(c byte) bool { return isBase64(c) || isInName(c) }
	for _, prefix := range prefixes {
		at := 0
		for {
			next := strings.Index(text[at:], prefix)
			if next < 0 {
				break
			}
			from := at + next
			at = from + len(prefix)
			if from > 0 && isAlphanumeric(text[from-1]) {
				continue
			}
			rest := text[at : at+prefixLength(text[at:], isInToken)]
			if strings.HasSuffix(prefix, " ") || strings.HasSuffix(prefix, "/") {
				from = at
			}
			at += len(rest)
			if isToken(rest, shortestToken) {
				found = append(found, span{from, at, "token"})
			}
		}
	}
	return found
}

// inPrivateKeys finds the lines of a PEM private key, whether they are separated by newlines or by \n escapes.
func inPrivateKeys(text string) (found []span) {
	const mark, shortestLine = "PRIVATE KEY-----", 16
	parts := strings.Split(text, mark)
	from := 0
	for i := 1; i < len(parts); i++ {
		from += len(parts[i-1]) + len(mark)
		if strings.LastIndex(parts[i-1], "-----BEGIN") <= strings.LastIndex(parts[i-1], "-----END") {
			continue
		}
		body, _, _ := strings.Cut(parts[i], "-----")
		for at := 0; at < len(body); at++ {
			if body[at] == '\\' {
				at++ // The letter of an escape is no part of the line.
				continue
			}
			length := prefixLength(body[at:], isBase64)
			if length >= shortestLine {
				found = append(found, span{from + at, from + at + length, "private key"})
			}
			at += max(length-1, 0)
		}
	}
	return found
}

// wasCut reports whether gpm may have truncated a line at this index.
func wasCut(text string, at int) bool {
	const shortestCut = 200 // gpm cuts no line that is shorter
	if strings.HasPrefix(text[at:], "…") {
		return true
	}
	endsLine := at == len(text) || text[at] == '\n'
	return endsLine && at >= shortestCut && !strings.Contains(text[at-shortestCut:at], "\n")
}
