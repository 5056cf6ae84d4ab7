-- Words in braces stand for what each engine spells differently: see src/sql/dialect.rs.
-- MySQL commits each statement by itself, so every statement must be safe to run again.

CREATE TABLE IF NOT EXISTS tickring_values (name {key} NOT NULL PRIMARY KEY, content {text} NOT NULL) {table};

CREATE TABLE IF NOT EXISTS tickring_nodes (
    incarnation {id}, name {text} NOT NULL, address {text} NOT NULL, expires_at {int}, ended_at {int}
) {hot_table};
CREATE INDEX {if_new} tickring_nodes_ended ON tickring_nodes (ended_at);
CREATE TABLE IF NOT EXISTS tickring_writers (
    incarnation {id}, seq {int}, written_at {int}, answer {blob}
) {hot_table};

CREATE TABLE IF NOT EXISTS tickring_groups (
    grp {id}, epoch {int}, owner {int}, progress {blob},
    journal_last {int}, journal_bytes {int}, ended_high {int}, open_dropped {int}, open_last {int}
) {hot_table};
CREATE TABLE IF NOT EXISTS tickring_versions (grp {id}, version {int}, purged {int} DEFAULT 0) {hot_table};
CREATE TABLE IF NOT EXISTS tickring_folds (
    grp {id}, journal_last {int}, journal_bytes {int}, chunk_last {int}
) {hot_table};

CREATE TABLE IF NOT EXISTS tickring_jobs (
    id {id}, grp {int}, version {int}, updated_at {int}, path {key}, data {blob}
) {table};
CREATE UNIQUE INDEX {if_new} tickring_jobs_path ON tickring_jobs (path);
CREATE INDEX {if_new} tickring_jobs_version ON tickring_jobs (grp, version);
CREATE TABLE IF NOT EXISTS tickring_tags (entry {key} NOT NULL PRIMARY KEY, job {int}) {clustered_table};
CREATE TABLE IF NOT EXISTS tickring_edges (child {int}, parent {int}, PRIMARY KEY (child, parent)) {clustered_table};
CREATE INDEX {if_new} tickring_edges_parent ON tickring_edges (parent);
CREATE TABLE IF NOT EXISTS tickring_calendars (hash {id}, data {blob}) {table};
CREATE TABLE IF NOT EXISTS tickring_namespaces (name {key} NOT NULL PRIMARY KEY, jobs {int}, paused {int}) {hot_table};
CREATE TABLE IF NOT EXISTS tickring_catalog (
    kind {int}, path {key} NOT NULL, data {blob}, PRIMARY KEY (kind, path)
) {table};

CREATE TABLE IF NOT EXISTS tickring_states (job {id}, data {blob}) {table};
CREATE TABLE IF NOT EXISTS tickring_open (id {id}, jobs {int}, data {blob}) {table};
CREATE TABLE IF NOT EXISTS tickring_journal (
    id {id}, jobs {int}, first_min {int}, at_max {int}, ended_high {int}, bytes_high {int}, data {blob}
) {table};
CREATE TABLE IF NOT EXISTS tickring_histories (
    job {id}, grp {int}, ended_max {int}, expirable {int}, chunks {blob}, tail {blob}
) {table};
CREATE INDEX {if_new} tickring_histories_ended ON tickring_histories (grp, ended_max);
CREATE TABLE IF NOT EXISTS tickring_chunks (id {id}, data {blob}) {table};
CREATE TABLE IF NOT EXISTS tickring_feed (id {serial}, trouble {int}, ended_at {int}, data {blob}) {table};
CREATE INDEX {if_new} tickring_feed_trouble ON tickring_feed (trouble, id);
CREATE TABLE IF NOT EXISTS tickring_minutes (
    start_at {int}, writer {int}, fires {int}, failures {int}, missed {int}, started {int}, lateness_sum {int},
    lateness_max {int}, PRIMARY KEY (start_at, writer)
) {hot_table};

CREATE TABLE IF NOT EXISTS tickring_mail (id {serial}, grp {int}, data {blob}) {table};
CREATE INDEX {if_new} tickring_mail_group ON tickring_mail (grp, id);
CREATE TABLE IF NOT EXISTS tickring_requests (id {id}, written_at {int}, data {blob}) {table};
CREATE INDEX {if_new} tickring_requests_written ON tickring_requests (written_at);
CREATE TABLE IF NOT EXISTS tickring_pools (pool {key} NOT NULL PRIMARY KEY, places {int}) {table};
CREATE TABLE IF NOT EXISTS tickring_tickets (
    id {serial}, pool {key} NOT NULL, run {key_short} NOT NULL, grp {int}, granted {int}
) {table};
CREATE UNIQUE INDEX {if_new} tickring_tickets_run ON tickring_tickets (run, pool);
CREATE INDEX {if_new} tickring_tickets_queue ON tickring_tickets (pool, granted, id);
CREATE INDEX {if_new} tickring_tickets_group ON tickring_tickets (grp, granted);

CREATE TABLE IF NOT EXISTS tickring_logs (
    run {key_short} NOT NULL, part {int}, attempt {int}, end_offset {int}, start_offset {int}, job {int},
    written_at {int}, data {blob}, PRIMARY KEY (run, part, attempt, end_offset)
) {table};
CREATE INDEX {if_new} tickring_logs_job ON tickring_logs (job, written_at);
CREATE TABLE IF NOT EXISTS tickring_audit (
    id {serial}, written_at {int}, namespace {key} NOT NULL, subject {int}, data {blob}
) {table};
CREATE INDEX {if_new} tickring_audit_subject ON tickring_audit (subject, id);
CREATE INDEX {if_new} tickring_audit_written ON tickring_audit (written_at);
CREATE TABLE IF NOT EXISTS tickring_health (id {serial}, written_at {int}, data {blob}) {table};

CREATE TABLE IF NOT EXISTS tickring_inbox (id {inbox_serial}, op {user_text}, body {user_text}, error {user_text}) {table};
CREATE INDEX {if_new} tickring_inbox_pending ON tickring_inbox {pending_index};
