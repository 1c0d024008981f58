package embedded

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"strconv"
)

const (
	loopback   = "127.0.0.1"
	ownerUser  = "sluice"
	readerUser = "reader"
	database   = "sluice"

	// Ports are drawn from below the range that the kernel gives to outgoing connections,
	// so that none of those takes a port while its server is down.
	firstPort = 15000
	portCount = 15000
)

// access is how to reach a server. It is kept between runs, so that other tools can store it.
type access struct {
	Port           int    `json:"port"`
	Password       string `json:"password"`
	HTTPPort       int    `json:"http_port,omitempty"`
	ReaderPassword string `json:"reader_password,omitempty"`
}

func (f folder) readAccess() (access, error) {
	var a access
	text, err := os.ReadFile(f.path(accessFile))
	if err != nil {
		return a, err
	}
	if json.Unmarshal(text, &a) != nil || a.Port == 0 || a.Password == "" {
		return a, fmt.Errorf("%s is damaged", f.path(accessFile))
	}
	return a, nil
}

// accessUsable reports whether a server could start with the stored ports and passwords.
func (f folder) accessUsable(k kind) bool {
	a, err := f.readAccess()
	return err == nil && portFree(a.Port) && (!k.hasHTTP || a.ReaderPassword != "" && portFree(a.HTTPPort))
}

// renewAccess picks free ports. The passwords change with them, as a stored one may have been sent to
// whoever took the old port.
func (f folder) renewAccess(k kind) error {
	for range 1000 {
		a := access{Port: firstPort + mathrand.IntN(portCount), Password: rand.Text()}
		if k.hasHTTP {
			a.HTTPPort, a.ReaderPassword = a.Port+1, rand.Text()
		}
		if !portFree(a.Port) || k.hasHTTP && !portFree(a.HTTPPort) {
			continue
		}
		text, err := json.Marshal(a)
		if err != nil {
			return err
		}
		return f.replace(accessFile, text)
	}
	return errors.New("cannot listen on any port of " + loopback)
}

func portFree(port int) bool {
	listener, err := net.Listen("tcp", loopbackAddress(port))
	return err == nil && listener.Close() == nil
}

func loopbackAddress(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func loopbackURL(scheme, user, password string, port int, path string) string {
	u := url.URL{Scheme: scheme, User: url.UserPassword(user, password), Host: loopbackAddress(port), Path: path}
	return u.String()
}
