package auth_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

func TestProxyMustBeWhollySetUp(t *testing.T) {
	assert.NoError(t, auth.Access{}.Check())
	assert.NoError(t, auth.Access{ProxySecret: "s", LoginHeader: "X-Login"}.Check())
	assert.ErrorContains(t, auth.Access{ProxySecret: "s"}.Check(), "SLUICE_HTTP_LOGIN_HEADER")
	assert.ErrorContains(t, auth.Access{LoginHeader: "X-Login"}.Check(), "SLUICE_HTTP_PROXY_SECRET")
	assert.ErrorContains(t, auth.Access{Token: "s", ProxySecret: "s", LoginHeader: "X-Login"}.Check(), "differ")
}

func TestSpaceAroundASecretIsNoPartOfIt(t *testing.T) {
	known := func(secret string, header http.Header) bool {
		access := auth.Access{
			Token: secret, ProxySecret: secret, LoginHeader: "X-Login",
			DataDir: func() (string, error) { return t.TempDir(), nil },
		}
		_, known := access.Identify(&http.Request{Header: header})
		return known
	}
	assert.True(t, known("s\n", http.Header{"Authorization": {"Bearer s"}}))
	assert.True(t, known("s\n", http.Header{auth.ProxySecretHeader: {"s"}, "X-Login": {"ada"}}))
	assert.False(t, known("\n", http.Header{"Authorization": {"Bearer "}, "X-Login": {"ada"}}))
}
