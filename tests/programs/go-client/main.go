// Introspects, calls and streams with varlink/go, and prints each result as a line of JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/varlink/go/varlink"
)

type answer struct {
	TimeNs    int64 `json:"timeNs"`
	ElapsedNs int64 `json:"elapsedNs"`
	Readings  []struct {
		Cgroup   string `json:"cgroup"`
		Counters []struct {
			Value *int64 `json:"value"`
		} `json:"counters"`
	} `json:"readings"`
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx := context.Background()
	out := json.NewEncoder(os.Stdout)
	connection, err := varlink.NewConnection(ctx, "unix:"+os.Args[1])
	must(err)
	defer connection.Close()

	var names []string
	must(connection.GetInfo(ctx, nil, nil, nil, nil, &names))
	descriptions := map[string]string{}
	for _, name := range names {
		descriptions[name], err = connection.GetInterfaceDescription(ctx, name)
		must(err)
	}
	must(out.Encode(descriptions))

	var totals answer
	must(connection.Call(ctx, "io.pmud.counters.Read", nil, &totals))
	must(out.Encode(totals))

	parameters := map[string]int{"intervalMs": 20}
	receive, err := connection.Send(ctx, "io.pmud.counters.Watch", parameters, varlink.More)
	must(err)
	for i := 0; i < 3; i++ {
		var interval answer
		_, err = receive(ctx, &interval)
		must(err)
		must(out.Encode(interval))
	}
}
