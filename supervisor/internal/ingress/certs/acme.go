package certs

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/acme"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/process/account"
)

const longestOrder = time.Minute

// makingAccount keeps two apps from each making the ACME account's key.
var makingAccount sync.Mutex

// folderOf differs for each authority, so a staging certificate is never mistaken for a real certificate.
func (s *Set) folderOf(source *Source) string {
	return filepath.Join(folderIn(s.Home), url.PathEscape(strings.TrimPrefix(source.Directory, "https://")))
}

func (s *Set) pathOf(source *Source, host string) string {
	return filepath.Join(s.folderOf(source), host+".pem")
}

// loadOrdered reads the certificates that authorities have issued.
// If a file is unusable, the certificate in memory stays.
func (s *Set) loadOrdered(source *Source) {
	for _, path := range s.pathsOf(source) {
		s.loadStored(path)
	}
}

func (s *Set) loadStored(path string) {
	if stored, err := read(nil, path); err == nil {
		s.hold(path, stored)
	}
}

// orders has a lock for each certificate's path, as several apps may have one host.
var orders sync.Map

// obtain orders a certificate to replace old, unless another order has stored a newer certificate meanwhile.
func (s *Set) obtain(ctx context.Context, need Need, host string, old certificate) error {
	path := s.pathOf(need.Source, host)
	found, _ := orders.LoadOrStore(path, new(contextLock))
	lock, _ := found.(*contextLock)
	if err := lock.take(ctx); err != nil {
		return err
	}
	defer lock.release()
	s.loadStored(path)
	if held := s.find(path); held.isValid() && held.pem != old.pem {
		return nil
	}
	return s.order(ctx, need, host)
}

// order gets a certificate for a host, and stores it (RFC 8555, 7.4).
func (s *Set) order(ctx context.Context, need Need, host string) error {
	ctx, cancel := context.WithTimeout(ctx, longestOrder)
	defer cancel()
	source := need.Source
	client, err := s.register(ctx, need)
	if err != nil {
		return err
	}
	defer client.HTTPClient.CloseIdleConnections()
	order, err := client.AuthorizeOrder(ctx, acme.DomainIDs(host))
	if err != nil {
		return err
	}
	for _, at := range order.AuthzURLs {
		if err := s.authorize(ctx, client, source, at); err != nil {
			return err
		}
	}
	key := newKey()
	chain, err := finalize(ctx, client, order, host, key)
	if err != nil {
		return err
	}
	pair := encode(key, chain)
	if _, err := tls.X509KeyPair(pair, pair); err != nil { // The order may have been finalized with another key.
		return err
	}
	if err := renameio.WriteFile(s.pathOf(source, host), pair, 0o600); err != nil {
		return err
	}
	s.loadStored(s.pathOf(source, host))
	return nil
}

func finalize(ctx context.Context, c *acme.Client, order *acme.Order, host string, key any) ([][]byte, error) {
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{host}}, key)
	if err == nil {
		_, err = c.WaitOrder(ctx, order.URI)
	}
	if err != nil {
		return nil, err
	}
	chain, _, err := c.CreateOrderCert(ctx, order.FinalizeURL, request, true)
	if err == nil {
		return chain, nil
	}
	// The library waits at a Location that an authority need not give again.
	done, unfinished := c.WaitOrder(ctx, order.URI)
	if unfinished != nil || done.CertURL == "" {
		return nil, err
	}
	return c.FetchCert(ctx, done.CertURL, true)
}

func (s *Set) register(ctx context.Context, need Need) (*acme.Client, error) {
	source := need.Source
	key, err := accountKey(s.folderOf(source))
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if source.CAFile != "" {
		roots, err := need.readRoots()
		if err != nil {
			return nil, fmt.Errorf("acme_ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	client := &acme.Client{
		Key: key, DirectoryURL: source.Directory, UserAgent: "gpm", HTTPClient: &http.Client{Transport: transport},
	}
	var account acme.Account
	if source.Email != "" {
		account.Contact = []string{"mailto:" + source.Email}
	}
	if _, err := client.Register(ctx, &account, acme.AcceptTOS); !errors.Is(err, acme.ErrAccountAlreadyExists) {
		return client, err
	}
	return client, nil
}

// readRoots reads acme_ca.
func (n Need) readRoots() (*x509.CertPool, error) {
	text, err := account.ReadFile(n.CAFile, n.User, largestFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no certificate that can be read", n.CAFile)
	}
	return roots, nil
}

func accountKey(folder string) (crypto.Signer, error) {
	makingAccount.Lock()
	defer makingAccount.Unlock()
	path := filepath.Join(folder, "account.key")
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		key := newKey()
		return key, errors.Join(os.MkdirAll(folder, 0o700), renameio.WriteFile(path, encode(key, nil), 0o600))
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, is := parsed.(crypto.Signer); is {
			return key, nil
		}
	}
	return nil, fmt.Errorf("cannot read a key from %s; remove it, and gpm makes a new account", path)
}

// authorize has the proxy prove that it serves a host.
func (s *Set) authorize(ctx context.Context, client *acme.Client, source *Source, at string) error {
	authorization, err := client.GetAuthorization(ctx, at)
	if err != nil || authorization.Status == acme.StatusValid {
		return err
	}
	kind := "tls-alpn-01"
	if source.OverHTTP {
		kind = "http-01"
	}
	i := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == kind })
	if i < 0 {
		return fmt.Errorf("the authority offers no %s challenge", kind)
	}
	challenge := authorization.Challenges[i]
	proof := channel.Challenge{For: authorization.Identifier.Value}
	if source.OverHTTP {
		proof.For = client.HTTP01ChallengePath(challenge.Token)
		proof.Answer, err = client.HTTP01ChallengeResponse(challenge.Token)
	} else {
		var pair tls.Certificate
		pair, err = client.TLSALPN01ChallengeCert(challenge.Token, proof.For)
		proof.Answer = string(encode(pair.PrivateKey, pair.Certificate))
	}
	if err != nil {
		return err
	}
	s.addChallenge(at, proof)
	defer s.removeChallenge(at)
	if _, err = client.Accept(ctx, challenge); err == nil {
		_, err = client.WaitAuthorization(ctx, at)
	}
	return err
}

func (s *Set) addChallenge(at string, proof channel.Challenge) {
	s.mu.Lock()
	if s.challenges == nil {
		s.challenges = map[string]channel.Challenge{}
	}
	s.challenges[at] = proof
	s.mu.Unlock()
	s.Publish()
}

func (s *Set) removeChallenge(at string) {
	s.mu.Lock()
	delete(s.challenges, at)
	s.mu.Unlock()
	s.Publish()
}

func newKey() crypto.Signer {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // rand.Reader never fails.
	return key
}

func encode(key crypto.PrivateKey, chain [][]byte) []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(key) // Every key here is ECDSA.
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	for _, link := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: link})...)
	}
	return text
}
