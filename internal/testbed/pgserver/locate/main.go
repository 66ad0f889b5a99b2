// Locate prints the bin directory of a PostgreSQL major version, installing it if need be.
//
//	go run ./internal/testbed/pgserver/locate [-nearest] MAJOR
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strconv"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

func main() {
	nearest := flag.Bool("nearest", false, "take another version if that one cannot be had")
	flag.Parse()
	major, err := strconv.Atoi(flag.Arg(0))
	if err != nil || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: locate [-nearest] MAJOR")
		os.Exit(2)
	}
	locate := pgserver.Locate
	if *nearest {
		locate = pgserver.LocateNearest
	}
	install, err := locate(context.Background(), major)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(install.BinDir)
}
