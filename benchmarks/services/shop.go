// shop PORT BUILD: a small JSON service with a garbage collector, for the gate's trials.
// Each build but main and same has one fault, in /search.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

type item struct {
	ID    int      `json:"id"`
	Name  string   `json:"name"`
	Tags  []string `json:"tags"`
	Price float64  `json:"price"`
}

var (
	build     = os.Args[2]
	catalogue []*item // live data, which each collection must trace
	served    atomic.Int64
	kept      []any
	keptLock  sync.Mutex
	scrap     atomic.Pointer[[]byte]
)

func keep(thing any) {
	keptLock.Lock()
	defer keptLock.Unlock()
	kept = append(kept, thing)
}

// page encodes and decodes some items, which leaves garbage behind.
func page(rounds int) (text []byte) {
	for range rounds {
		var again []item
		text, _ = json.Marshal(catalogue[:12])
		_ = json.Unmarshal(text, &again)
	}
	return text
}

func serve(reply http.ResponseWriter, request *http.Request) {
	fault := ""
	if request.URL.Path != "/item" {
		fault = build
	}
	if request.URL.Path == "/report" {
		time.Sleep(60 * time.Millisecond)
	}
	count := served.Add(1)
	body := page(15)
	switch {
	case fault == "work":
		page(3)
	case fault == "wait":
		time.Sleep(5 * time.Millisecond)
	case fault == "tail" && count%40 == 0:
		time.Sleep(100 * time.Millisecond)
	case fault == "leak":
		keep(bytes.Repeat([]byte{1}, 16_000))
	case fault == "descriptors" && count%4 == 0:
		file, _ := os.Open(os.DevNull)
		keep(file)
	case fault == "empty":
		body = nil
	case fault == "drop" && count%50 == 0:
		panic(http.ErrAbortHandler)
	case fault == "hang" && count%300 == 0:
		time.Sleep(10 * time.Minute)
	case fault == "garbage":
		buffer := make([]byte, 50_000)
		scrap.Store(&buffer)
	}
	reply.Write(body)
}

// housekeeping is a cost that does not grow with the load.
func housekeeping() {
	for range time.Tick(100 * time.Millisecond) {
		page(400)
	}
}

func main() {
	for id := range 20_000 {
		catalogue = append(catalogue, &item{id, fmt.Sprint("item ", id), []string{"a", "b"}, float64(id) / 8})
	}
	if build == "background" {
		go housekeeping()
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(serve)))
}
