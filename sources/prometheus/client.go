package prometheus

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"go.yaml.in/yaml/v3"

	"github.com/sluice-hpc/sluice/schemas/site"
)

func newAPI(settings site.Prometheus) (v1.API, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if settings.CAFile != "" {
		pem, err := os.ReadFile(settings.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", settings.CAFile)
		}
	}
	client, err := api.NewClient(api.Config{Address: settings.URL, Client: &http.Client{
		Transport: authenticator{settings, transport},
		// A redirect would take the credentials to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	return v1.NewAPI(client), nil
}

// authenticator adds the credentials to each request. It reads their files each time, so that they can be rotated.
type authenticator struct {
	settings site.Prometheus
	next     http.RoundTripper
}

func (a authenticator) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if path := a.settings.PasswordFile; path != "" {
		password, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		request.SetBasicAuth(a.settings.Username, strings.TrimRight(string(password), "\r\n"))
	}
	if path := a.settings.HeadersFile; path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var headers map[string]string
		if yaml.Unmarshal(text, &headers) != nil { // The parser's error could quote a secret.
			return nil, fmt.Errorf("%s holds neither `Name: value` lines nor a JSON object of them", path)
		}
		for name, value := range headers {
			request.Header.Set(name, value)
		}
	}
	return a.next.RoundTrip(request)
}
