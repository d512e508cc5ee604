//! The `pg` backend: a row for each workspace, and an advisory lock on the row's id.

mod connect;
mod password_file;
mod tls;

use crate::blocking::wait;
use crate::error::{causes, failed, unavailable};
use crate::service::Service;
use crate::settings::Settings;
use berm_state::{LockInfo, Remote, Result, StateError};
use connect::Target;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};

/// Terraform locks this in place of a row that is not there yet, and keeps it for its whole run.
const CREATION: i64 = -1;
/// The lock under which berm creates the table.
const SET_UP: i64 = -2;
/// Every run holds `CREATION` for a moment, so a refusal counts only if it is repeated.
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_millis(50);

pub struct Postgres {
    target: Target,
    schema: String,
    /// The statements that create the schema, the table and its index, unless they are skipped.
    set_up: Vec<(&'static str, String)>,
    session: Mutex<Session>,
}

#[derive(Default)]
struct Session {
    client: Option<Client>,
    /// The advisory lock, which a new connection has to take again.
    held: Option<i64>,
}

impl Postgres {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let text = settings
            .text("conn_str", &["PG_CONN_STR"])?
            .unwrap_or_default();
        let target = Target::parse(&text)
            .map_err(|cause| settings.invalid(format!("has a conn_str that {cause}")))?;
        let name = settings
            .text("schema_name", &["PG_SCHEMA_NAME"])?
            .unwrap_or_else(|| "terraform_remote_state".to_owned());
        let schema = format!("\"{}\"", name.replace('"', "\"\""));
        let table = format!(
            "CREATE SEQUENCE IF NOT EXISTS public.global_states_id_seq AS bigint; CREATE TABLE IF NOT EXISTS {schema}.states \
             (id bigint NOT NULL DEFAULT nextval('public.global_states_id_seq') PRIMARY KEY, name text UNIQUE, data text)"
        );
        let index =
            format!("CREATE UNIQUE INDEX IF NOT EXISTS states_by_name ON {schema}.states (name)");
        let mut set_up = Vec::new();
        for (part, statement) in [
            ("schema", format!("CREATE SCHEMA IF NOT EXISTS {schema}")),
            ("table", table),
            ("index", index),
        ] {
            let skipped = settings.flag(
                &format!("skip_{part}_creation"),
                &[&format!("PG_SKIP_{}_CREATION", part.to_uppercase())],
            )?;
            set_up.extend((!skipped).then_some((part, statement)));
        }
        Ok(Self {
            target,
            schema,
            set_up,
            session: Mutex::default(),
        })
    }

    fn fault(&self, error: &tokio_postgres::Error) -> StateError {
        let action = format!("use {}", self.target);
        if is_lost(error) {
            unavailable(action, causes(error))
        } else {
            failed(action, causes(error))
        }
    }

    /// `{states}` stands for the table. If the connection turns out to be lost, the statement runs on a new one.
    fn query(&self, statement: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        let statement = statement.replace("{states}", &format!("{}.states", self.schema));
        wait(async {
            let mut session = self.session.lock().await;
            if let Some(client) = &session.client {
                match client.query(&statement, parameters).await {
                    Err(error) if is_lost(&error) => session.client = None,
                    result => return result.map_err(|error| self.fault(&error)),
                }
            }
            let client = self.connect(session.held).await?;
            session
                .client
                .insert(client)
                .query(&statement, parameters)
                .await
                .map_err(|error| self.fault(&error))
        })
    }

    async fn connect(&self, held: Option<i64>) -> Result<Client> {
        let client = self.target.connect().await?;
        let ask = async |question: &str, about: &(dyn ToSql + Sync)| -> Result<bool> {
            client
                .query_one(question, &[about])
                .await
                .and_then(|row| row.try_get(0))
                .map_err(|error| self.fault(&error))
        };
        if !ask(
            "SELECT to_regclass($1) IS NOT NULL",
            &format!("{}.states", self.schema),
        )
        .await?
        {
            // Even with IF NOT EXISTS, creating a schema needs a right that its users often lack.
            let has_schema = ask("SELECT to_regnamespace($1) IS NOT NULL", &self.schema).await?;
            let needed = self
                .set_up
                .iter()
                .filter(|(part, _)| !has_schema || *part != "schema");
            let script: String = needed
                .map(|(_, statement)| format!("{statement}; "))
                .collect();
            // Two first runs must not create the schema and the table at once, so they take turns.
            let script = format!("BEGIN; SELECT pg_advisory_xact_lock({SET_UP}); {script}COMMIT");
            client
                .batch_execute(&script)
                .await
                .map_err(|error| self.fault(&error))?;
        }
        // The lock has gone with the old connection, and nothing may be written until the new one has it.
        match held {
            Some(id) if !ask("SELECT pg_try_advisory_lock($1)", &id).await? => Err(failed(
                format!("use {}", self.target),
                "the connection broke, and another run has taken the lock",
            )),
            _ => Ok(client),
        }
    }

    fn hold(&self, lock: Option<i64>) -> Result<Option<i64>> {
        wait(async { Ok(std::mem::replace(&mut self.session.lock().await.held, lock)) })
    }
}

fn is_lost(error: &tokio_postgres::Error) -> bool {
    error
        .as_db_error()
        .is_none_or(|error| error.parsed_severity() == Some(tokio_postgres::error::Severity::Fatal))
}

impl Service for Postgres {
    fn state(self: Arc<Self>, workspace: &str) -> Result<Arc<dyn Remote>> {
        Ok(Arc::new(Workspace {
            database: self,
            name: workspace.to_owned(),
        }))
    }

    fn workspaces(&self) -> Result<Vec<String>> {
        let rows = self.query("SELECT name FROM {states} WHERE name IS NOT NULL", &[])?;
        rows.iter()
            .map(|row| row.try_get(0).map_err(|error| self.fault(&error)))
            .collect()
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        self.query("DELETE FROM {states} WHERE name = $1", &[&workspace])
            .map(drop)
    }
}

struct Workspace {
    database: Arc<Postgres>,
    name: String,
}

impl fmt::Display for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, schema {}, workspace {}",
            self.database.target, self.database.schema, self.name
        )
    }
}

impl Workspace {
    fn id(&self) -> Result<Option<i64>> {
        let rows = self.database.query(
            "SELECT id::bigint FROM {states} WHERE name = $1",
            &[&self.name],
        )?;
        rows.first()
            .map(|row| row.try_get(0))
            .transpose()
            .map_err(|error| self.database.fault(&error))
    }

    /// Runs a statement that says whether it got a lock.
    fn try_lock(&self, statement: &str, key: i64, attempts: usize) -> Result<()> {
        for _ in 0..attempts {
            if self
                .database
                .query(statement, &[&key])?
                .first()
                .is_some_and(|row| row.try_get(0).unwrap_or(false))
            {
                return Ok(());
            }
            std::thread::sleep(PAUSE);
        }
        Err(StateError::LockedRemotely {
            place: self.to_string(),
            holder: None,
        })
    }

    fn release(&self, key: i64) -> Result<()> {
        self.database
            .query("SELECT pg_advisory_unlock($1)", &[&key])
            .map(drop)
    }

    /// The lock is on the row's id, so the row has to exist.
    fn create(&self, blank: &[u8]) -> Result<i64> {
        self.try_lock("SELECT pg_try_advisory_lock($1)", CREATION, ATTEMPTS)?;
        let inserted = self.put(blank, None);
        // Released even if the insert has failed, since every other run needs this lock too.
        self.release(CREATION).and(inserted)?;
        self.id()?
            .ok_or_else(|| failed(format!("lock {self}"), "its row has been deleted"))
    }
}

impl Remote for Workspace {
    fn get(&self) -> Result<Option<Vec<u8>>> {
        let rows = self
            .database
            .query("SELECT data FROM {states} WHERE name = $1", &[&self.name])?;
        let data = rows
            .first()
            .map(|row| row.try_get::<_, Option<String>>(0))
            .transpose()
            .map_err(|error| self.database.fault(&error))?;
        Ok(data
            .flatten()
            .filter(|text| !text.is_empty())
            .map(String::into_bytes))
    }

    /// A statement that is repeated on a new connection may find its own content.
    fn put(&self, content: &[u8], former: Option<&[u8]>) -> Result<bool> {
        let statement = "INSERT INTO {states} AS old (name, data) VALUES ($1, $2) ON CONFLICT (name) \
                         DO UPDATE SET data = $2 WHERE coalesce(old.data, '') IN ($2, $3) RETURNING 1";
        let [content, former] = [content, former.unwrap_or_default()].map(String::from_utf8_lossy);
        Ok(!self
            .database
            .query(statement, &[&self.name, &content, &former])?
            .is_empty())
    }

    fn lock(&self, _: &LockInfo, blank: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        let id = self.id()?.map_or_else(|| self.create(&blank()?), Ok)?;
        self.try_lock("SELECT pg_try_advisory_lock($1)", id, 1)?;
        self.try_lock(
            "SELECT pg_try_advisory_xact_lock_shared($1)",
            CREATION,
            ATTEMPTS,
        )
        .inspect_err(|_| _ = self.release(id))?;
        // Only now, so that a new connection never takes a lock that this run has been refused.
        self.database.hold(Some(id)).map(drop)
    }

    fn unlock(&self, _: &str) -> Result<()> {
        let nobody_can = || {
            failed(
                format!("unlock {self}"),
                "PostgreSQL releases the lock when its holder's connection ends, and no sooner",
            )
        };
        match self.release(self.database.hold(None)?.ok_or_else(nobody_can)?) {
            // The connection is lost, and the lock goes with it.
            Err(StateError::Unavailable(_)) => Ok(()),
            released => released,
        }
    }
}
