package secret

import (
	"slices"
	"strings"
	"unicode"
)

// hint says how strongly a name suggests that its value is a secret.
type hint int

const (
	noHint    hint = iota // the value's form decides
	public                // as in GIT_COMMIT or DB_HOST: a random look means nothing
	doubtful              // as in AUTH or TOKEN_ISSUER: a secret, unless the value is a plain word or a number
	sensitive             // as in DB_PASSWORD
)

var (
	// sensitiveEndings also count at the end of a longer word, as in PGPASSWORD.
	sensitiveEndings = []string{
		"password", "passwords", "passwd", "passphrase", "passcode", "secret", "secrets", "token", "credential",
		"credentials", "apikey", "accesskey", "secretkey", "privatekey", "masterkey", "sshpass", "dbpass",
		"requirepass", "masterauth", "storepass", "keypass",
	}
	sensitiveWords = strings.Fields("pass pwd pw key keys pin psk pat salt pepper mnemonic webhook")
	doubtfulWords  = strings.Fields("auth authorization bearer cookie jwt signature sig tokens creds hmac")

	// variants may follow a sensitive word without changing its meaning, as in SECRET_KEY_BASE.
	variants = strings.Fields(`base b64 base64 hex pem json value hash old new previous next current primary secondary
		prod production staging dev development test live admin`)
	// After a sensitive word, facts mark a value that only describes the secret, as in TOKEN_TTL.
	facts = strings.Fields(`file path dir sock socket url uri endpoint host domain port user username email name
		type mode method provider header prefix algorithm alg ttl timeout expiry expires expiration lifetime age
		length size limit count rounds enabled required issuer audience region version stdin env`)
	// Before "key", openKeys mark a key that is not secret, as in PUBLIC_KEY.
	openKeys = strings.Fields(
		"public pub publishable site sort cache partition primary foreign routing range idempotency gpg")
	publicWords = strings.Fields(`sha commit revision rev ref version release build tag branch digest checksum image
		host hostname domain path dir file name user username region bucket`)
)

func hintOf(name string) hint {
	words := wordsOf(name)
	if len(words) == 0 || name == "PWD" {
		return public
	}
	found := noHint
	for i, word := range words {
		switch {
		case word == "key" && i > 0 && slices.Contains(openKeys, words[i-1]):
			found = public
		case isSensitive(word):
			found = sensitive
		case slices.Contains(doubtfulWords, word):
			found = max(found, doubtful)
		case found < doubtful || slices.Contains(variants, word):
		case word == "url" && words[i-1] == "webhook":
		case slices.Contains(facts, word):
			found = noHint
		default:
			found = doubtful
		}
	}
	if found == noHint && slices.Contains(publicWords, words[len(words)-1]) {
		return public
	}
	return found
}

func isSensitive(word string) bool {
	endsWord := func(ending string) bool { return strings.HasSuffix(word, ending) }
	return slices.Contains(sensitiveWords, word) || slices.ContainsFunc(sensitiveEndings, endsWord)
}

// wordsOf splits DB_PASSWORD_2, db-password and dbPassword alike. It drops the digits at the end of a word.
func wordsOf(name string) (words []string) {
	start := 0
	for i := 1; i <= len(name); i++ {
		if i < len(name) && isAlphanumeric(name[i]) && (!isUpper(name[i]) || !isLower(name[i-1])) {
			continue
		}
		word := strings.TrimLeftFunc(strings.ToLower(name[start:i]), func(r rune) bool { return !unicode.IsLetter(r) })
		if !slices.Contains(variants, word) {
			word = strings.TrimRight(word, digits)
		}
		if word != "" {
			words = append(words, word)
		}
		start = i
	}
	return words
}
