# Measures the figures of docs/benchmarks.md again. Run it from the checkout, as `make measure FOOTAGE=folder`.
# Each topic's output goes into $(WORK)/results. Trials and results that are there already are kept, so a run resumes.
FOOTAGE ?= $(error Set FOOTAGE to a folder that is laid out as docs/benchmarks.md says)
WORK ?= build/benchmarks
SEED ?= 31

PYTHON := .venv/bin/python
RUN := $(PYTHON) -m benchmarks
TRIALS := $(WORK)/trials
FILMS = $(wildcard $(FOOTAGE)/films/*.mp4)
KINDS = $(wildcard $(FOOTAGE)/kinds/*.mp4)
SOUNDS = $(FILMS) $(wildcard $(FOOTAGE)/music/*.ogg)
HD = $(sort $(wildcard $(FOOTAGE)/hd/*))
TRIAL := $(TRIALS)/own-$(SEED)
CLIP := $(TRIAL)/queries/008.mp4
PEERS := $(WORK)/peers/bin
export PATH := $(CURDIR)/.tools/bin:$(PATH)

EVERY_TOPIC := trial alike augly reposts confidence peers stages sound sound-scale accounts duplicates watch similar describe \
	concepts federation shots ingest skim commands page servers kills scale

TOPICS ?= $(EVERY_TOPIC)

.PHONY: all $(EVERY_TOPIC)
.SECONDARY:

all: $(TOPICS)

$(EVERY_TOPIC): %: $(WORK)/results/%.txt

# A benchmark that misses its target exits with an error. Its output is then left as a draft, and the next run tries again.
$(WORK)/results/%.txt:
	@mkdir -p $(@D)
	$(MAKE) --file benchmarks/Makefile --no-print-directory --keep-going measure-$* >$@.draft
	@mv $@.draft $@ && cat $@

# The trials.

$(TRIALS)/own-%/truth.json:
	$(RUN).trial.make $(FOOTAGE)/films $(@D) --seed $*

$(TRIALS)/montages-%/truth.json:
	$(RUN).trial.make $(FOOTAGE)/films $(@D) --seed $* --montages 36

$(TRIALS)/alike-%/truth.json:
	$(RUN).trial.make_alike $(FOOTAGE)/kinds $(@D) --seed $* --count 24

$(TRIALS)/augly-%/truth.json: | $(WORK)/augly/.ready
	$(WORK)/augly/bin/python -m benchmarks.trial.make_augly $(FOOTAGE)/films $(@D) --seed $* --count 4

$(TRIALS)/chains-%/truth.json: | $(WORK)/augly/.ready
	$(WORK)/augly/bin/python -m benchmarks.trial.make_augly $(FOOTAGE)/films $(@D) --seed $* --chains 120

$(TRIALS)/reposts-%/queries-edited/truth.json $(TRIALS)/reposts-%/library-edited/truth.json:
	$(RUN).trial.make_reposts $(TRIALS)/reposts-$* $(FILMS) $(KINDS) --seed $*

$(TRIALS)/hard-%/truth.json:
	$(RUN).trial.make_hard $(@D) --films $(FILMS) --photos $(FOOTAGE)/corel --actions $(FOOTAGE)/actions \
		--cards $(FOOTAGE)/break.mp4 --seed $*

$(TRIALS)/sound-%/truth.json:
	$(RUN).trial.make_sound $(@D) $(FOOTAGE)/speech $(SOUNDS) --seed $*

reposts_of = $(TRIALS)/reposts-$(1)/queries-edited $(TRIALS)/reposts-$(1)/library-edited
truths_of = $(addsuffix /truth.json,$(1))
FITTED := $(addprefix $(TRIALS)/,own-1 montages-11 montages-12 alike-1 augly-1 chains-2 hard-1) $(call reposts_of,1)
TESTED := $(TRIAL) $(TRIALS)/alike-$(SEED) $(TRIALS)/augly-$(SEED) $(call reposts_of,$(SEED))

# Other programs, each in an environment of its own.

$(WORK)/augly/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet augly ffmpeg-python vidgear==0.2.4 'opencv-python-headless<4.11' 'pillow<10' 'numpy<1.24'
	touch $@

$(WORK)/peers/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet vpdq scenedetect opencv-python-headless av audfprint2
	touch $@

# The topics.

measure-trial: $(TRIAL)/truth.json
	$(RUN).trial.run $(TRIAL) --library $(TRIAL)/stored

measure-alike measure-augly: measure-%: $(TRIALS)/%-$(SEED)/truth.json
	$(RUN).trial.run $(<D)

measure-reposts: $(call truths_of,$(call reposts_of,$(SEED)))
	$(RUN).trial.run $(<D)
	$(RUN).trial.run $(dir $(lastword $^))

measure-confidence: $(call truths_of,$(FITTED) $(TESTED))
	$(RUN).verifier.record $(WORK)/verifier $(FITTED)
	$(RUN).verifier.fit $(WORK)/verifier --folds-only
	$(RUN).verifier.record $(WORK)/verifier $(TESTED) --held-out --test
	$(RUN).verifier.report $(WORK)/verifier --plot $(WORK)/results/confidence.svg

measure-peers: $(TRIAL)/truth.json $(WORK)/peers/.ready
	$(PEERS)/python -m benchmarks.trial.peers vpdq $(TRIAL) | $(RUN).trial.score search $< -
	$(RUN).trial.peers dinov2 $(TRIAL) | $(RUN).trial.score search $< -

measure-stages: $(TRIAL)/truth.json
	$(RUN).trial.stages $(WORK)/verifier $(TRIAL)

measure-sound: $(TRIALS)/sound-$(SEED)/truth.json $(WORK)/peers/.ready
	$(RUN).sound.trial $(<D)
	$(RUN).sound.trial $(<D) --audfprint $(PEERS)/audfprint

measure-sound-scale: $(TRIALS)/sound-$(SEED)/truth.json
	$(RUN).sound.scale $(WORK)/sounds-$(SEED) $(SOUNDS)
	$(RUN).sound.trial $(<D) --library $(WORK)/sounds-$(SEED)

measure-accounts:
	$(RUN).accounts $(WORK)/accounts-$(SEED) $(FILMS) $(KINDS) --seed $(SEED)

measure-duplicates: $(TRIAL)/truth.json
	$(RUN).duplicates $(TRIAL) $(TRIAL)/stored
	$(RUN).repeats $(WORK)/repeats 30 300

measure-watch: $(TRIAL)/truth.json
	$(RUN).watch $(TRIAL)
	$(RUN).watch_channels $(firstword $(HD)) --channels 2 --seconds 30

measure-similar measure-describe: measure-%:
	$(RUN).$* $(FOOTAGE) $(WORK)/$*

measure-concepts:
	$(RUN).concepts_objects $(FOOTAGE)/corel
	$(RUN).concepts_speed $(WORK)/concepts

measure-federation:
	$(RUN).federation $(FOOTAGE)/corel $(WORK)/federation

measure-shots:
	$(PYTHON) -m clipmatch shots $(FILMS) --json | $(RUN).trial.score shots $(FOOTAGE)/shots.json -
	$(RUN).transitions $(FOOTAGE)/films $(FOOTAGE)/shots.json $(WORK)/transitions --transitions 40 --seed $(SEED)

measure-ingest: $(WORK)/peers/.ready
	$(RUN).ingest_speed $(firstword $(FILMS)) $(HD) --peers $(PEERS)/python --images $(FOOTAGE)/corel

measure-skim: $(WORK)/peers/.ready $(TRIALS)/augly-$(SEED)/truth.json
	$(RUN).skim_recall $(TRIALS)/augly-$(SEED)
	$(RUN).skim_speed $(HD) --spot $(lastword $(FILMS)) --folder $(WORK)/skim --peers $(PEERS)/python

measure-commands: $(TRIAL)/truth.json
	$(RUN).commands $(WORK)/empty $(CLIP)
	$(RUN).scale_library $(WORK)/short --clips $(FOOTAGE)/actions --videos 10000 --seconds 20
	$(RUN).commands $(WORK)/short/large $(CLIP)

measure-page:
	$(RUN).page_speed $(WORK)/page $(filter %.ts,$(HD))

measure-servers: $(WORK)/results/trial.txt
	$(RUN).load $(TRIAL) --library $(TRIAL)/stored
	$(RUN).start_up $(TRIAL)/stored $(CLIP)
	$(RUN).replicas $(FOOTAGE)/hd

measure-kills:
	$(RUN).same_footage $(FILMS) $(KINDS)
	$(RUN).kills
	$(RUN).bucket_kills $(FOOTAGE)/actions --seed $(SEED)

measure-scale: $(TRIAL)/truth.json
	$(RUN).scale_library $(WORK)/scale --clips $(FOOTAGE)/actions --others $(FOOTAGE)/corel $(filter %.ts,$(HD))
	$(RUN).scale $(TRIAL) $(WORK)/scale
	$(RUN).shards $(TRIAL) $(WORK)/scale
