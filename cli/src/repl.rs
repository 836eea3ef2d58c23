//! The prompt, on a terminal. An error ends only its own line.

use connector_engine::Splitter;
use connector_sdk::{Error, Result};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::shell::Shell;

pub(crate) async fn run(shell: &mut Shell) -> Result<()> {
    let mut editor = DefaultEditor::new().map_err(Error::internal)?;
    let mut splitter = Splitter::default();
    note!("End each statement with a semicolon. Ctrl-D or `exit` leaves.");
    loop {
        let (catalog, database) = shell.session.current();
        let place = format!("{catalog}.{database}");
        let prompt = if splitter.is_pending() {
            format!("{:>1$}> ", "-", place.chars().count())
        } else {
            format!("{place}> ")
        };
        let line = match tokio::task::block_in_place(|| editor.readline(&prompt)) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                splitter.finish();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(Error::internal(error)),
        };
        if !splitter.is_pending()
            && ["exit", "quit"].contains(&line.trim().trim_end_matches(';').to_lowercase().as_str())
        {
            return Ok(());
        }
        for statement in splitter.push(&format!("{line}\n")) {
            let _ = editor.add_history_entry(format!("{statement};"));
            if let Err(error) = shell.run(&statement, true).await {
                note!("error: {error}");
                splitter.finish();
                break;
            }
        }
    }
}
