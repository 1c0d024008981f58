#!/bin/sh
# Remakes the Go code of the .proto files in this folder. `go generate ./schemas` runs it.
set -eu
protoc \
	--plugin=protoc-gen-go="$(go tool -n protoc-gen-go)" \
	--plugin=protoc-gen-go-vtproto="$(go tool -n protoc-gen-go-vtproto)" \
	--go_out=. --go_opt=paths=source_relative \
	--go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+size+unmarshal_unsafe \
	*.proto
