// Broken is a bad release of hello. It starts, listens and passes its health check, and fails every real request.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		log.Print(`column "greeting" does not exist`)
		http.Error(w, "internal error", http.StatusInternalServerError)
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
