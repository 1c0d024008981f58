package auth_test

import (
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
