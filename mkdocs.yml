site_name: I/O Ladder
site_description: How Linux servers wait for I/O, one step at a time
site_dir: build/site
use_directory_urls: false # So that the built book also opens straight from the disk.
hooks: [tools/book/hooks.py]
watch: [stages, common]
extra_css: [assets/book.css, assets/diff.css, assets/timeline.css]
extra_javascript: [assets/book.js]
extra:
  # The address for `git clone`. Without one, the site gives git's remote. Not repo_url, with
  # which the theme would ask the forge for its stars.
  repository: ""
  polyfills: [search/from-disk.js] # Written by tools/book/search.py.
plugins:
  - search:
      separator: '\s+' # For marking the words on a page. tools/book/search.js finds them.
exclude_docs: |
  /diagrams/
  /figures/
  /scenes/*.json
  CMakeLists.txt
  __pycache__/

nav:
  - Welcome: index.md
  - Groundwork:
      - Getting started: start.md
      - Your first server: first-server.md
      - What TCP does to a server: tcp.md
      - Watching a server wait: watching.md
      - Measuring: measuring.md
  - The ladder:
      - "00: The Qt baseline": stages/00-qt-baseline.md
      - "01: A thread per connection": stages/01-thread-per-connection.md
      - The Session seam: session.md
      - Four ways to wait: waiting.md
      - One thread and poll: poll-server.md
      - "02: A thread pool": stages/02-thread-pool.md
      - "03: epoll": stages/03-epoll.md
      - "04: libaio": stages/04-libaio.md
      - "05: io_uring": stages/05-io-uring.md
      - "06: io_uring, tuned": stages/06-io-uring-tuned.md
      - Doing less for each request: doing-less.md
      - "07: Coroutines": stages/07-coroutines.md
      - Results: results.md
      - Under abuse: abuse.md
  - Messages:
      - The broker: broker.md
      - Broadcast without locks: broadcast.md
  - Protocols:
      - Your own protocol: own-protocol.md
      - Calling other servers: calling.md
      - TLS: tls.md
  - Experiments:
      - Under load: under-load.md
      - The thundering herd: experiments/herd.md
      - Reading a stream out of order: experiments/seek.md
  - Closing:
      - The stages in the world: world.md
      - Glossary: glossary.md
  - Labs:
      - How the labs work: labs/index.md
      - Your own server: labs/own-server.md
      - Your own proxy: labs/own-proxy.md
      - An HTTP parser: labs/parser.md
      - Framing: labs/framing.md
      - A thread for each connection: labs/threads.md
      - A thread pool: labs/pool.md
      - epoll: labs/epoll.md
      - Kernel AIO: labs/libaio.md
      - io_uring: labs/io-uring.md
      - Tuning io_uring: labs/tuned.md
      - Coroutines: labs/coroutines.md
      - A broadcast channel: labs/broadcast.md
      - Bug hunts: labs/bug-hunts.md
      - The report: labs/report.md
      - For teachers: labs/teaching.md
      - Marks and the gradebook: labs/marks.md
  - Reference:
      - The launcher: reference/launcher.md
      - Installing: reference/install.md
      - Flags and limits: reference/flags.md
      - HTTP: reference/http.md
      - The broker's protocol: reference/broker-protocol.md
      - The client library: reference/client.md
      - The ring library: reference/ring.md
      - Benchmarks: reference/benchmarks.md
      - Loads of your own: reference/load.md
      - Maintaining the project: reference/maintaining.md
      - Adding a stage: reference/adding-a-stage.md
      - Writing the book: reference/writing.md
      - API reference: api/index.html

validation:
  omitted_files: warn
  absolute_links: relative_to_docs
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The reader's own fonts: the book loads nothing from the network.
  favicon: assets/ladder.svg
  icon:
    logo: material/ladder
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.top
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: { icon: material/weather-night, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: { icon: material/weather-sunny, name: Switch to light }

markdown_extensions:
  - attr_list
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
