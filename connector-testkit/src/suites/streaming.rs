//! Epochs, and the markers that chain them.

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::write::{Epoch, Marker, Mode, Written};
use connector_sdk::{Envelope, ErrorKind, Result};

use super::rivals::race;
use crate::data::both;
use crate::lab::{Job, Kind, Lab, Place, Position, Trouble};
use crate::outcome::{Checked, During, broke, equal, refused, skip, unless_skipped};

suite! { "streaming":
    offsets [Streaming] "Each epoch adds its rows and stores its marker, even if it has no rows",
    restart [Streaming] "A new connection finds the marker, and goes on from it",
    separate_streams [Streaming] "Each stream has a marker of its own, in each table",
    one_handle [Streaming] "A table that was loaded once takes epoch after epoch",
    upserts [PrimaryKeys, Streaming] "An epoch of upserts changes the rows of earlier ones",
    replayed_epoch [Streaming, ExactlyOnce] "An epoch that is run again changes nothing, and is AlreadyCommitted",
    skipped_epoch [Streaming, ExactlyOnce] "An epoch that does not begin at the stored marker is a Conflict error",
    failed_epoch [Streaming, ExactlyOnce] "The marker moves only with the commit of the epoch's rows",
    rival_drivers [Streaming, ExactlyOnce] "Of two epochs from one marker, just one takes effect",
    dropped_table [Ddl, Streaming] "A new table has no markers, whatever an old one of its name had",
}

const FEED: &str = "feed";
const ROWS_AN_EPOCH: usize = 10;

/// A table, and the chain of epochs that a driver would write to it.
struct Stream {
    place: Place,
    name: &'static str,
}

impl Stream {
    async fn new(lab: &Lab) -> Checked<Self> {
        lab.needs_rows()?;
        Ok(Self { place: lab.table().await?, name: FEED })
    }

    fn marker(number: usize) -> Result<Option<Marker>> {
        let offset = Envelope::seal(&Position(100 * number as u64))?;
        Ok((number > 0).then_some(Marker { epoch: number as u64, offset }))
    }

    /// Epoch `number`, of which the first is 1.
    fn epoch(&self, number: usize) -> Result<Epoch> {
        let offset = Envelope::seal(&Position(100 * number as u64))?;
        Ok(Epoch::after(self.name, Self::marker(number - 1)?, offset))
    }

    fn rows(&self, number: usize) -> Checked<RecordBatch> {
        self.place.sampler.rows((number - 1) * ROWS_AN_EPOCH..number * ROWS_AN_EPOCH)
    }

    fn job(&self, epoch: Epoch, rows: &RecordBatch) -> Job {
        self.place.job(Kind::Epoch(epoch, Mode::Append), rows)
    }

    fn next(&self, number: usize) -> Checked<Job> {
        Ok(self.job(self.epoch(number)?, &self.rows(number)?))
    }

    async fn commit(&self, job: Job, number: usize) -> Checked {
        let case = format!("epoch {number}");
        equal(
            format!("already_committed of {case}"),
            false,
            job.run().await.during(&case)?.already_committed,
        )?;
        self.is_at(&format!("after {case}"), number).await
    }

    async fn advance(&self, number: usize) -> Checked {
        self.commit(self.next(number)?, number).await
    }

    async fn has_marker(&self, case: &str, expected: Option<Marker>) -> Checked {
        let table = self.place.load().await?;
        let sink =
            table.streaming_writes().ok_or_else(|| broke("", "streaming writes", "no offer"))?;
        let shown = |marker: Option<Marker>| {
            marker.map(|Marker { epoch, offset }| match offset.open() {
                Ok(Position(offset)) => format!("epoch {epoch} at offset {offset}"),
                Err(error) => format!("epoch {epoch}, where {error}"),
            })
        };
        equal(format!("the marker {case}"), shown(expected), shown(sink.marker(self.name).await?))
    }

    /// Requires the rows and the marker of the first `epochs` epochs.
    async fn is_at(&self, case: &str, epochs: usize) -> Checked {
        self.place.holds(case, &self.place.sampler.rows(0..epochs * ROWS_AN_EPOCH)?).await?;
        self.has_marker(case, Self::marker(epochs)?).await
    }
}

async fn offsets(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    stream.is_at("at first", 0).await?;
    for number in 1..=3 {
        stream.advance(number).await?;
    }
    stream.next(4)?.without_rows().run().await?;
    stream.has_marker("after an epoch of no rows", Stream::marker(4)?).await
}

async fn restart(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    stream.advance(1).await?;
    let restarted = Stream { place: stream.place.restarted(), ..stream };
    restarted.is_at("after a restart", 1).await?;
    restarted.advance(2).await
}

async fn separate_streams(lab: &Lab) -> Checked {
    let (stream, elsewhere) = (Stream::new(lab).await?, Stream::new(lab).await?);
    stream.advance(1).await?;
    elsewhere.is_at("of another table", 0).await?;
    let other = Stream { place: stream.place.clone(), name: "it's another/feed" };
    other.has_marker("of another stream", None).await?;
    let written = other.job(other.epoch(1)?, &stream.rows(2)?).run().await?;
    equal("already_committed of another stream's first epoch", false, written.already_committed)?;
    stream.place.holds("after both", &both(&stream.rows(1)?, &stream.rows(2)?)?).await?;
    other.job(other.epoch(2)?, &stream.rows(3)?).run().await?;
    stream.has_marker("after another stream's epochs", Stream::marker(1)?).await
}

async fn one_handle(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    let table = stream.place.load().await?;
    for number in 1..=3 {
        stream.commit(stream.next(number)?.through(&table), number).await?;
    }
    let sink = table.streaming_writes().ok_or_else(|| broke("", "streaming writes", "no offer"))?;
    equal("the epoch in that handle's marker", Some(3), sink.marker(FEED).await?.map(|at| at.epoch))
}

async fn upserts(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    if !stream.place.load().await?.streaming_writes().is_some_and(|sink| sink.offers(&Mode::Upsert))
    {
        return skip("epochs cannot upsert");
    }
    stream.advance(1).await?;
    let changed = stream.place.sampler.version(0..2 * ROWS_AN_EPOCH, 1)?;
    stream.place.job(Kind::Epoch(stream.epoch(2)?, Mode::Upsert), &changed).run().await?;
    stream.place.holds("after the upserts", &changed).await?;
    stream.has_marker("after the upserts", Stream::marker(2)?).await
}

async fn replayed_epoch(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    for number in 1..=2 {
        stream.advance(number).await?;
        let restarted = Stream { place: stream.place.restarted(), name: FEED };
        // A source need not give the same rows again.
        for replay in [stream.next(number)?, restarted.job(stream.epoch(number)?, &stream.rows(9)?)]
        {
            let case = format!("a replay of epoch {number}");
            let written = replay.run().await.during(&case)?;
            stream.is_at(&format!("after {case}"), number).await?;
            equal(format!("already_committed of {case}"), true, written.already_committed)?;
        }
    }
    unless_skipped(stream.place.is_clean("after the replays").await)
}

async fn skipped_epoch(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    let conflicts = async |case: &str, epoch: Epoch, at: usize| {
        let ended = stream.job(epoch, &stream.rows(9)?).run().await;
        stream.is_at(&format!("after {case}"), at).await?;
        refused(case, &[ErrorKind::Conflict], ended)
    };
    conflicts("epoch 2 with none before it", stream.epoch(2)?, 0).await?;
    stream.advance(1).await?;
    conflicts("epoch 3 after epoch 1", stream.epoch(3)?, 1).await?;
    let elsewhere = Envelope::seal(&Position(7))?;
    let from_elsewhere = Some(Marker { epoch: 1, offset: elsewhere.clone() });
    let next = Epoch::after(FEED, from_elsewhere, stream.epoch(2)?.to.offset);
    conflicts("epoch 2 from another offset", next, 1).await?;
    conflicts("epoch 1 again, to another offset", Epoch::after(FEED, None, elsewhere), 1).await?;
    stream.advance(2).await?;
    conflicts("epoch 1 after epoch 2", stream.epoch(1)?, 2).await
}

async fn failed_epoch(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    for number in 1..=2 {
        if stream.next(number)?.with(Trouble::InputFails).run().await.is_ok() {
            return Err(broke("an epoch whose input fails", "an error", "success"));
        }
        stream.is_at("after a failed epoch", number - 1).await?;
        let mut write = stream.next(number)?.start();
        write.until_commit().await;
        stream.is_at("just before the commit", number - 1).await?;
        write.end().await?;
        stream.is_at("after the epoch was run again", number).await?;
    }
    Ok(())
}

async fn rival_drivers(lab: &Lab) -> Checked {
    let stream = Stream::new(lab).await?;
    stream.advance(1).await?;
    let inputs = [stream.rows(2)?, stream.rows(3)?];
    let job = |rows| stream.epoch(2).map(|epoch| stream.job(epoch, rows));
    let ended = race(&stream.place, job(&inputs[0])?, job(&inputs[1])?).await?;
    let is_effective =
        |ended: &Result<Written>| ended.as_ref().is_ok_and(|it| !it.already_committed);
    let effective: Vec<_> =
        ended.iter().zip(&inputs).filter(|(ended, _)| is_effective(ended)).collect();
    let [(_, rows)] = effective[..] else {
        return Err(broke("epoch 2, from two drivers", "one commit", format!("{ended:?}")));
    };
    stream.place.holds("after both", &both(&stream.rows(1)?, rows)?).await?;
    stream.has_marker("after both", Stream::marker(2)?).await
}

async fn dropped_table(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let stream = Stream::new(lab).await?;
    stream.advance(1).await?;
    let ddl = lab.ddl().await?;
    ddl.drop_table(&stream.place.name).await?;
    ddl.create_table(&stream.place.name, &lab.plain()).await?;
    stream.is_at("of a new table of that name", 0).await?;
    stream.advance(1).await
}
