// Engine prints the path of the ClickHouse engine's library, and fetches it first if need be.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sluice-hpc/sluice/ops/embedded"
)

func main() {
	path, err := embedded.Library(context.Background(), os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
