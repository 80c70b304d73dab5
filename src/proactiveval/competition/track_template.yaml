# A track for ProactivEval. Check it with `proactiveval track validate`, then open it with
# `proactiveval track apply`. Edit and apply again at any time. docs/settings.md lists every setting.

slug: $slug
title: $title
benchmark: $benchmark
summary: Watch a video as it plays, and answer a viewer's question at the right moment.
contact: ""      # where participants ask for help
hardware: ""     # such as: One A100 80 GB, 8 cores

description: |
  Your system watches a video one frame at a time, and decides for itself when to speak.
  Submit it as a Docker image. It runs with no network, and never sees a frame early.

rules: |
  - One account for each person, and one team.
  - Do not train on the track's evaluation videos.
  - The best ten teams advance to the final and attach a technical report.

team_size: 8
approval: false  # true: an organizer admits each team

phases:
  - slug: dev
    title: Development
    # An instant needs its zone: a name such as Asia/Shanghai, an offset, UTC or AoE.
    # opens_at: $opens
    closes_at: $closes
    accepts: [images]
    counts: best
    quotas:
      daily: 3
      concurrent: 1
    limits: &limits
      gpus: 0    # for each sandbox; the workers must have them
      cpus: 8
      memory: 32 GiB
      step_seconds: 30
    advance:
      top: 10
      to: final
      report: true
    scoring: &scoring
      judge: gemini:gemini-3.1-flash-lite   # workers need GEMINI_API_KEY; `local` is for practice
      options: $options
      schedule:
        interval: $interval
      splits:
        # A few episodes on which teams see their logs. No other split may share their footage.
        smoke: &smoke $smoke
        public: $public

  - slug: final
    title: Final
    opens_at: $closes
    closes_at: $ends
    quotas:
      total: 0   # no new entries: each advancing team's chosen image is run again
    limits: *limits
    scoring:
      <<: *scoring
      splits:
        smoke: *smoke
        private: $private
