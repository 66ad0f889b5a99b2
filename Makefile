VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
SUITE ?= ../shared/conformance
PAGILA ?= ../shared/pagila
TEST_TIMEOUT ?= 40m
# How many tests of a package run at once.
TEST_PARALLEL ?= 4
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Pairs of major versions, as source:target.
MATRIX ?= 14:15 15:16 16:17 17:18 18:14

OPTIONAL_TAGS := pagila,bench,soak,histories
SHELL_SCRIPTS := .ci/run packaging/dist packaging/deb/postinst packaging/deb/prerm
CONFORMANCE_RUNS ?= conformance-18-live conformance-18-backlog conformance-14-live conformance-14-backlog-bulk
MIGRATION_RUNS ?= migrations-18-live migrations-18-backlog migrations-14-live
CUTOVER_RUNS ?= cutovers-18-live cutovers-14-reverse
# The commit that was released with stored format 1.
RELEASED := d5e390a92af1296f13258831b858d938a9df1d50
GO_TEST := go test -count=1 -parallel $(TEST_PARALLEL) -timeout $(TEST_TIMEOUT)
RACE_PACKAGES := ./apply ./origin ./tablesync ./seqsync ./subscriber ./compare/... ./cmd/... \
	./internal/await ./internal/pg ./internal/stream/... ./internal/supervise ./internal/telemetry
RACE_TESTS := TestSchemaChanges$$/(add-columns|renames|partitions$$)/streaming TestSchemaChangesDuringTheFirstCopy \
	TestResync TestKilledInEveryPhase TestRestartKeepsFinishedTablesAndRanges TestBulkFetchingSurvives \
	TestStreamedRowsComeAfterTheirSequences/few TestSequenceReadAhead TestSequenceInUse/owner \
	TestFirstCopyGivesWay TestLargeTransactionGoesOn TestNewTableAndResyncPass \
	TestCutoverHandsOver TestCutoverCarries TestSwitchThrough TestEventsComeInOrder TestRunLeavesNoGoroutine
RACE_PATTERN := $(subst $() ,|,$(RACE_TESTS))
LOCATE := go run ./internal/testbed/pgserver/locate

.PHONY: $(CONFORMANCE_RUNS) $(MIGRATION_RUNS) $(CUTOVER_RUNS) conformance-cases conformance-scenarios has-suite race-packages race-end-to-end \
	build install dist test test-race test-unraced test-upgrade has-release demo lint test-matrix conformance test-pagila soak replay bench clean help

build: ## Build bin/pgratchet
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/pgratchet ./cmd/pgratchet

install: build ## Install into PREFIX/bin (/usr/local for root, ~/.local otherwise); honours DESTDIR
	mkdir -p '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/pgratchet '$(DESTDIR)$(PREFIX)/bin/pgratchet'

dist: ## Build archives, .deb packages and checksums for PLATFORMS into dist/
	packaging/dist '$(VERSION)' $(PLATFORMS)

test: ## Run the tests against throwaway servers
	$(GO_TEST) ./...

test-race: ## Run the concurrent packages and some end-to-end tests with the race detector, in the binary too
	CGO_ENABLED=1 go build -race ./...
	@$(MAKE) --no-print-directory --keep-going --jobs=2 --output-sync=target race-packages race-end-to-end

race-packages:
	CGO_ENABLED=1 $(GO_TEST) -race $(RACE_PACKAGES)

race-end-to-end:
	CGO_ENABLED=1 $(GO_TEST) -race -run '$(RACE_PATTERN)' ./tests/

test-unraced: ## Run the tests that test-race leaves out, each SQL case in one mode and with half the seeds
	$(GO_TEST) -short -skip '$(RACE_PATTERN)' $$(go list ./... | grep -vxF "$$(go list $(RACE_PACKAGES))")

test-upgrade: has-release ## Run the upgrade tests on state that the released binary wrote
	rm -rf bin/released && mkdir -p bin/released/source
	git archive $(RELEASED) | tar -x -C bin/released/source
	go build -C bin/released/source -buildvcs=false -o ../pgratchet ./cmd/pgratchet
	rm -rf bin/released/source
	PGRATCHET_TEST_RELEASED='$(CURDIR)/bin/released/pgratchet' $(GO_TEST) -run '^TestUpgrade' ./tests/

has-release:
	@git cat-file -e '$(RELEASED)^{commit}' 2>/dev/null || { echo 'git does not have the released commit $(RELEASED) here' >&2; exit 1; }

demo: build ## Move a live database between two throwaway servers, and switch its writer over
	go run ./internal/testbed/demo

lint: ## Check formatting and run the linters
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	go vet -tags $(OPTIONAL_TAGS) ./...
	go tool -modfile=tools/go.mod golangci-lint run --build-tags $(OPTIONAL_TAGS) ./...
	$(if $(shell command -v shellcheck),shellcheck $(SHELL_SCRIPTS),@echo 'shellcheck is not installed; not checked: $(SHELL_SCRIPTS)')
	$(if $(shell command -v promtool),promtool test rules packaging/prometheus/alerts_test.yml,@echo 'promtool is not installed; not checked: the alert rules')

test-matrix: ## Run the end-to-end tests for each pair of versions in MATRIX
	@status=0; summary=; \
	for pair in $(MATRIX); do \
		source=$${pair%:*}; target=$${pair#*:}; verdict='ok  '; \
		echo "== PostgreSQL $$source to $$target"; \
		PGRATCHET_TEST_SOURCE=$$source PGRATCHET_TEST_TARGET=$$target \
			$(GO_TEST) ./tests/ || { verdict=FAIL; status=1; }; \
		summary="$$summary$$verdict $$source to $$target\n"; \
	done; \
	printf '\n%b' "$$summary"; exit $$status

conformance: ## Run the SQL cases and the migrations in SUITE from 18 and from 14 into 18, live and as a backlog, and then its scenarios
	@$(MAKE) --no-print-directory --keep-going --jobs=1 conformance-cases conformance-scenarios

has-suite:
	@test -x '$(SUITE)/run' || { echo 'no conformance suite in $(SUITE); set SUITE to its directory' >&2; exit 1; }
	@command -v python3 >/dev/null || { echo 'the conformance suite needs python3 on PATH' >&2; exit 1; }
	@test "$$(id -u)" != 0 || id postgres >/dev/null 2>&1 || \
		{ echo 'as root, the suite runs its servers as postgres; run: useradd --system postgres' >&2; exit 1; }
	@$(LOCATE) 18 >/dev/null && $(LOCATE) 14 >/dev/null

# The cases mostly wait, so all runs go at once.
conformance-cases: has-suite build
	@$(MAKE) --no-print-directory --keep-going --jobs --output-sync=target $(MIGRATION_RUNS) $(CUTOVER_RUNS) $(CONFORMANCE_RUNS)

# The scenarios measure time, so nothing of the same priority runs beside them.
conformance-scenarios: has-suite build
	@echo '== PostgreSQL 18, scenarios'
	@PATH="$$PATH:$$($(LOCATE) pgbouncer)" '$(SUITE)/play' --engine bin/pgratchet --pg "$$($(LOCATE) 18)"

# A run's name ends in the source's version and a mode.
RUN_SOURCE = $(firstword $(subst -, ,$*))
RUN_MODE = $(lastword $(subst -, ,$*))
RUN_FLAGS = --engine bin/pgratchet --pg "$$($(LOCATE) 18)" --source-pg "$$($(LOCATE) $(RUN_SOURCE))" $(if $(findstring backlog,$*),--backlog)

# One run fetches even the smallest backlog in bulk.
$(CONFORMANCE_RUNS): conformance-%:
	@echo '== PostgreSQL $(RUN_SOURCE) to 18, $(RUN_MODE)'
	@$(if $(findstring bulk,$*),PGRATCHET_BULK_ABOVE=1) '$(SUITE)/run' --timeout 60 $(RUN_FLAGS)

# From 14 this case cannot end equal: its own GRANT ALL gives the target MAINTAIN, which its role may not revoke.
migrations-14-%: LEFT_OUT = %/service-has-its-own-objects.sql
MIGRATION_CASES = $(wildcard $(foreach kind,schema services values,$(SUITE)/migrations/$(kind)/*.sql))

$(MIGRATION_RUNS): migrations-%:
	@echo '== PostgreSQL $(RUN_SOURCE) to 18, migrations, $(RUN_MODE)'
	@'$(SUITE)/migrate' $(RUN_FLAGS) $(filter-out $(LEFT_OUT),$(MIGRATION_CASES))

$(CUTOVER_RUNS): cutovers-%:
	@echo '== PostgreSQL $(RUN_SOURCE) to 18, cutovers, $(RUN_MODE)'
	@'$(SUITE)/migrate' $(RUN_FLAGS) $(if $(findstring reverse,$*),--reverse) '$(SUITE)/migrations/cutover'

test-pagila: ## Replicate the Pagila sample database in PAGILA
	@test -f '$(PAGILA)/schema.sql' || { echo 'no Pagila in $(PAGILA); set PAGILA to its directory' >&2; exit 1; }
	PGRATCHET_PAGILA="$$(cd '$(PAGILA)' && pwd)" $(GO_TEST) -tags pagila -run Pagila ./tests/

soak: ## Survive 500 faults, resume a 5-million-row copy, and follow 300 random histories with kills; SEED repeats an order of faults
	PGRATCHET_TEST_SEED='$(SEED)' go test -count=1 -v -parallel $(TEST_PARALLEL) -timeout 2h -tags soak -run '^TestSoak' ./tests/

replay: ## Follow what PGRATCHET_REPLAY_COMMAND, or each of PGRATCHET_REPLAY_FILES, does to a source; ONLY picks files by name
	go test -count=1 -v -parallel $(TEST_PARALLEL) -timeout 2h -tags histories \
		-run "^TestReplay$$(test -n "$$PGRATCHET_REPLAY_COMMAND" && echo Command || echo '(Splits|Files)')/^($(or $(ONLY),.*))$$" ./tests/

bench: ## Measure against the built-in subscription and pgcopydb; BENCH picks some by a regular expression
	go test -count=1 -timeout 2h -tags bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x ./tests/

clean: ## Delete what was built
	rm -rf bin dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
