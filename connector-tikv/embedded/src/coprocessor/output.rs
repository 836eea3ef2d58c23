//! Encoding the rows of a reply.

use connector_tikv_format::codec::decimal::CHUNK_WIDTH;
use connector_tikv_format::codec::{DateTime, Datum};
use connector_tikv_format::schema::TypeCode;
use connector_tikv_wire::dag::{Chunk, DAGRequest, EncodeType, SelectResponse};

use super::halt::{Eval, Halt};
use super::value::{Class, Slot, Type, Value};

pub struct Output {
    encoding: EncodeType,
    columns: Vec<Column>,
    /// The current chunk, under `TypeDefault`.
    datums: Vec<u8>,
    rows_in_chunk: usize,
    rows: usize,
    chunks: Vec<Chunk>,
}

impl Output {
    pub fn new(request: &DAGRequest, types: &[Type]) -> Eval<Self> {
        // One SET spoils the whole reply, even if it is not among the columns returned.
        let has_set = types.iter().any(|of_type| of_type.class == Class::Set);
        let encoding = if has_set { EncodeType::TypeDefault } else { request.encode_type() };
        let columns = request.output_offsets.iter().map(|&offset| {
            let of_type = types.get(offset as usize);
            let of_type = of_type.ok_or_else(|| Halt::refused(format!("no column {offset}")))?;
            let is_bit_chunk = encoding == EncodeType::TypeChunk && of_type.code == TypeCode::BIT;
            if is_bit_chunk && !(0..=64).contains(&of_type.length) {
                return Err(Halt::crash(format!("a BIT of length {}", of_type.length)));
            }
            Ok(Column::new(offset as usize, of_type.clone()))
        });
        let columns = columns.collect::<Eval<_>>()?;
        Ok(Self { encoding, columns, datums: vec![], rows_in_chunk: 0, rows: 0, chunks: vec![] })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn push(&mut self, row: &[Slot]) -> Eval<()> {
        for column in &mut self.columns {
            let value = row[column.offset].get();
            match self.encoding {
                EncodeType::TypeChunk => column.push(value, self.rows_in_chunk)?,
                EncodeType::TypeDefault => {
                    datum(value, &column.of_type).encode_value(&mut self.datums)?;
                }
            }
        }
        self.rows_in_chunk += 1;
        self.rows += 1;
        Ok(())
    }

    pub fn end_chunk(&mut self) {
        let rows = std::mem::take(&mut self.rows_in_chunk);
        if rows == 0 {
            return;
        }
        let mut bytes = std::mem::take(&mut self.datums);
        if self.encoding == EncodeType::TypeChunk {
            bytes.reserve(self.columns.iter().map(|column| column.max_size(rows)).sum());
            self.columns.iter_mut().for_each(|column| column.drain_into(rows, &mut bytes));
        }
        self.chunks.push(Chunk { rows_data: bytes.into() });
    }

    pub fn finish(mut self) -> SelectResponse {
        self.end_chunk();
        let encode_type = self.encoding.into();
        SelectResponse { chunks: self.chunks, encode_type, ..Default::default() }
    }
}

fn datum<'a>(value: Value<'a>, of_type: &Type) -> Datum<'a> {
    match (value, of_type.class) {
        (Value::Null, _) => Datum::Null,
        (Value::Int(packed), Class::Time) => Datum::UInt(of_type.zone.utc(packed as u64)),
        (Value::Int(value), _) if of_type.unsigned && of_type.code != TypeCode::YEAR => {
            Datum::UInt(value as u64)
        }
        (Value::Int(value), _) => Datum::Int(value as i64),
        (Value::Real(value), _) => Datum::Float(value),
        (Value::Decimal(value), _) => Datum::Decimal(value.to_stored()),
        (Value::Bytes(json), Class::Json) => Datum::Json(json.into()),
        (Value::Bytes(string), _) => Datum::Bytes(string.into()),
    }
}

/// One column of the chunk being built.
struct Column {
    offset: usize,
    of_type: Type,
    /// `None` if values vary in width.
    width: Option<usize>,
    null_rows: Vec<usize>,
    /// Where each value of varying width ends, already encoded.
    ends: Vec<u8>,
    data: Vec<u8>,
}

impl Column {
    fn new(offset: usize, of_type: Type) -> Self {
        let width = match of_type.class {
            Class::String | Class::Json | Class::Enum | Class::Set => None,
            Class::Decimal => Some(CHUNK_WIDTH),
            _ if of_type.code == TypeCode::BIT => None,
            _ if of_type.code == TypeCode::FLOAT => Some(4),
            _ => Some(8),
        };
        Self { offset, of_type, width, null_rows: vec![], ends: vec![], data: vec![] }
    }

    #[inline]
    fn push(&mut self, value: Value<'_>, row: usize) -> Eval<()> {
        let (of_type, data) = (&self.of_type, &mut self.data);
        match value {
            Value::Null => {
                self.null_rows.push(row);
                data.resize(data.len() + self.width.unwrap_or(0), 0);
            }
            Value::Int(packed) if of_type.class == Class::Time => {
                let time = DateTime::from_packed(packed as u64).to_chunk(of_type.time_kind());
                data.extend_from_slice(&time.to_le_bytes());
            }
            Value::Int(bits) if of_type.code == TypeCode::BIT => {
                let length = (of_type.length as usize).div_ceil(8);
                data.extend_from_slice(&(bits as u64).to_be_bytes()[8 - length..]);
            }
            Value::Int(value) => {
                data.extend_from_slice(&(value as u64).to_le_bytes());
                if of_type.class == Class::Enum {
                    data.extend_from_slice(of_type.enum_name(value)?);
                }
            }
            Value::Real(value) if of_type.code == TypeCode::FLOAT => {
                data.extend_from_slice(&(value as f32).to_le_bytes());
            }
            Value::Real(value) => data.extend_from_slice(&value.to_le_bytes()),
            Value::Decimal(value) => data.extend_from_slice(&value.to_stored().to_chunk()?),
            Value::Bytes(value) => data.extend_from_slice(value),
        }
        if self.width.is_none() {
            self.ends.extend_from_slice(&(data.len() as u64).to_le_bytes());
        }
        Ok(())
    }

    /// The two counts, the bitmap, the first offset, and the rest.
    fn max_size(&self, rows: usize) -> usize {
        8 + rows.div_ceil(8) + 8 + self.ends.len() + self.data.len()
    }

    fn drain_into(&mut self, rows: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&(rows as u32).to_le_bytes());
        out.extend_from_slice(&(self.null_rows.len() as u32).to_le_bytes());
        if !self.null_rows.is_empty() {
            let bitmap = out.len();
            out.resize(bitmap + rows / 8, u8::MAX);
            if !rows.is_multiple_of(8) {
                out.push((1 << (rows % 8)) - 1);
            }
            for row in self.null_rows.drain(..) {
                out[bitmap + row / 8] &= !(1 << (row % 8));
            }
        }
        if self.width.is_none() {
            out.extend_from_slice(&0_u64.to_le_bytes());
            out.append(&mut self.ends);
        }
        out.append(&mut self.data);
    }
}
