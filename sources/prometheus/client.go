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
		Transport: login{settings, transport},
		// A redirect would take the credentials to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	return v1.NewAPI(client), nil
}

// login reads the credentials anew for each request, so they can be rotated.
type login struct {
	settings site.Prometheus
	next     http.RoundTripper
}

func (l login) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if path := l.settings.PasswordFile; path != "" {
		password, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		request.SetBasicAuth(l.settings.Username, strings.TrimRight(string(password), "\r\n"))
	}
	if path := l.settings.HeadersFile; path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var headers map[string]string
		if yaml.Unmarshal(text, &headers) != nil { // the cause would quote a secret
			return nil, fmt.Errorf("%s holds neither `Name: value` lines nor a JSON object of them", path)
		}
		for name, value := range headers {
			request.Header.Set(name, value)
		}
	}
	return l.next.RoundTrip(request)
}
