"""`docembed serve` on 100,000 reviews: searches, the first map, and eight clients during refreshes."""

import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
from common import print_row, read_rows, run_command
from measurement import measure_time
from playwright.sync_api import sync_playwright

CLIENT_COUNT, LOAD_TEST_SECONDS = 8, 60


def wait_for_map(client):
    while (response := client.get("api/map")).status_code == 202:
        pass
    return response.raise_for_status()


def measure_frame_milliseconds(base_url):
    """Return the mean frame interval while the full map pans, in headless Chromium."""
    script = """async () => {
        const start = performance.now();
        for (let frame = 0; frame < 120; frame++) {
            map.panBy(frame % 2 ? 5 : -5, 0);
            await new Promise(requestAnimationFrame);
        }
        return (performance.now() - start) / 120;
    }"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{base_url}#view=map")
        page.wait_for_function("() => document.querySelector('canvas') && map.width > 0")
        return page.evaluate(script)


def run_load_test(base_url, reviews, update_notes):
    """Check that a review's prefix retrieves it, and that both notes have the same revision."""
    deadline = time.monotonic() + LOAD_TEST_SECONDS

    def run_client(seed):
        rng, latencies, error_count = random.Random(seed), [], 0
        with httpx2.Client(base_url=base_url, timeout=60) as client:
            while time.monotonic() < deadline:
                row = rng.choice(reviews)
                query = (
                    {"q": row["text"][:600], "k": 20}
                    if len(latencies) % 2
                    else {"q": "zzmarker", "mode": "keyword"}
                )
                response = client.get("api/search", params=query)
                latencies.append(response.elapsed.total_seconds())
                hits = response.json().get("hits", [])
                if "mode" in query:
                    error_count += len(hits) != 2 or hits[0]["snippet"] != hits[1]["snippet"]
                else:
                    error_count += row["id"] not in [hit["id"] for hit in hits]
        return latencies, error_count

    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        results, revision = pool.map(run_client, range(CLIENT_COUNT)), 0
        while time.monotonic() < deadline:
            update_notes(revision := revision + 1)
        latencies, error_counts = zip(*results, strict=True)
    latencies = [latency for client_latencies in latencies for latency in client_latencies]
    print_row(
        "under load: refreshes, requests, errors, median seconds",
        revision,
        len(latencies),
        sum(error_counts),
        statistics.median(latencies),
    )


def main(corpora_directory, temporary_directory, _cases):
    reviews, index_path, notes_path = (
        read_rows(corpora_directory / "imdb.jsonl.xz"),
        temporary_directory / "index",
        temporary_directory / "notes.jsonl",
    )

    def update_notes(revision):
        notes_path.write_text(
            "".join(json.dumps({"id": name, "text": f"zzmarker film {revision}"}) + "\n" for name in "ab")
        )
        run_command("index", notes_path, "-i", index_path)

    run_command("index", corpora_directory / "imdb.jsonl.xz", "-i", index_path)
    update_notes(0)
    command = [sys.executable, "-m", "docembed", "serve", "-i", index_path, "--port", "0", "--no-token"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        base_url, rng = re.search(r"http\S+", server.stderr.readline())[0], random.Random(0)
        try:
            with httpx2.Client(base_url=base_url, timeout=60) as client:
                queries = [
                    " ".join(row["text"].split()[9 : 9 + rng.randint(2, 8)])
                    for row in rng.sample(reviews, 200)
                ]
                latencies = [
                    measure_time(
                        lambda query=query: client.get("api/search", params={"q": query}).raise_for_status()
                    )[0]
                    for query in queries
                ]
                print_row("search request, median ms", 1000 * statistics.median(latencies))
                print_row("first map, seconds", measure_time(lambda: wait_for_map(client))[0])
            print_row("a frame of the moving map, ms", measure_frame_milliseconds(base_url))
            run_load_test(base_url, reviews, update_notes)
        finally:
            server.terminate()
