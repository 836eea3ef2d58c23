//! Expressions. The store casts nothing, so every node needs its type and a signature to match.

use bytes::Bytes;
use prost::{Enumeration, Message};

/// A literal, column, function or aggregate. `val` has no datum flag; for a column it is an offset.
#[derive(Clone, PartialEq, Message)]
pub struct Expr {
    #[prost(enumeration = "ExprType", tag = "1")]
    pub tp: i32,
    #[prost(bytes = "bytes", tag = "2")]
    pub val: Bytes,
    #[prost(message, repeated, tag = "3")]
    pub children: Vec<Expr>,
    #[prost(enumeration = "ScalarFuncSig", tag = "4")]
    pub sig: i32,
    #[prost(message, optional, tag = "5")]
    pub field_type: Option<FieldType>,
    #[prost(bool, tag = "7")]
    pub has_distinct: bool,
}

/// A MySQL type. With new collations on, `collate` is the negated id.
#[derive(Clone, PartialEq, Message)]
pub struct FieldType {
    #[prost(int32, tag = "1")]
    pub tp: i32,
    #[prost(uint32, tag = "2")]
    pub flag: u32,
    #[prost(int32, tag = "3")]
    pub flen: i32,
    #[prost(int32, tag = "4")]
    pub decimal: i32,
    #[prost(int32, tag = "5")]
    pub collate: i32,
    #[prost(string, tag = "6")]
    pub charset: String,
    #[prost(string, repeated, tag = "7")]
    pub elems: Vec<String>,
}

/// One key of an order.
#[derive(Clone, PartialEq, Message)]
pub struct ByItem {
    #[prost(message, optional, tag = "1")]
    pub expr: Option<Expr>,
    #[prost(bool, tag = "2")]
    pub desc: bool,
}

/// The kind of an [`Expr`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum ExprType {
    Null = 0,
    Int64 = 1,
    Uint64 = 2,
    Float32 = 3,
    Float64 = 4,
    String = 5,
    Bytes = 6,
    MysqlBit = 101,
    MysqlDecimal = 102,
    MysqlDuration = 103,
    MysqlEnum = 104,
    MysqlTime = 107,
    MysqlJson = 108,
    ColumnRef = 201,
    Count = 3001,
    Sum = 3002,
    Avg = 3003,
    Min = 3004,
    Max = 3005,
    First = 3006,
    ScalarFunc = 10000,
}

/// A function together with the class of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum ScalarFuncSig {
    Unspecified = 0,
    CastIntAsInt = 1,
    CastIntAsReal = 2,
    CastIntAsDecimal = 4,
    CastRealAsInt = 10,
    CastRealAsReal = 11,
    CastRealAsDecimal = 13,
    CastDecimalAsInt = 20,
    CastDecimalAsReal = 21,
    CastDecimalAsDecimal = 23,
    CastTimeAsTime = 44,
    CastTimeAsDuration = 45,
    LTInt = 100,
    LTReal = 101,
    LTDecimal = 102,
    LTString = 103,
    LTTime = 104,
    LTDuration = 105,
    LEInt = 110,
    LEReal = 111,
    LEDecimal = 112,
    LEString = 113,
    LETime = 114,
    LEDuration = 115,
    GTInt = 120,
    GTReal = 121,
    GTDecimal = 122,
    GTString = 123,
    GTTime = 124,
    GTDuration = 125,
    GEInt = 130,
    GEReal = 131,
    GEDecimal = 132,
    GEString = 133,
    GETime = 134,
    GEDuration = 135,
    EQInt = 140,
    EQReal = 141,
    EQDecimal = 142,
    EQString = 143,
    EQTime = 144,
    EQDuration = 145,
    NEInt = 150,
    NEReal = 151,
    NEDecimal = 152,
    NEString = 153,
    NETime = 154,
    NEDuration = 155,
    NullEQInt = 160,
    NullEQReal = 161,
    NullEQDecimal = 162,
    NullEQString = 163,
    NullEQTime = 164,
    NullEQDuration = 165,
    PlusReal = 200,
    PlusDecimal = 201,
    PlusInt = 203,
    MinusReal = 204,
    MinusDecimal = 205,
    MinusInt = 207,
    MultiplyReal = 208,
    MultiplyDecimal = 209,
    MultiplyInt = 210,
    DivideReal = 211,
    DivideDecimal = 212,
    IntDivideInt = 213,
    ModReal = 215,
    ModDecimal = 216,
    ModInt = 217,
    MultiplyIntUnsigned = 218,
    LogicalAnd = 3101,
    LogicalOr = 3102,
    LogicalXor = 3103,
    UnaryNotInt = 3104,
    UnaryNotDecimal = 3105,
    UnaryNotReal = 3106,
    UnaryMinusInt = 3108,
    UnaryMinusReal = 3109,
    UnaryMinusDecimal = 3110,
    DecimalIsNull = 3111,
    DurationIsNull = 3112,
    RealIsNull = 3113,
    StringIsNull = 3114,
    TimeIsNull = 3115,
    IntIsNull = 3116,
    JsonIsNull = 3117,
    IntIsTrue = 3122,
    RealIsTrue = 3123,
    DecimalIsTrue = 3124,
    IntIsFalse = 3125,
    RealIsFalse = 3126,
    DecimalIsFalse = 3127,
    IntIsTrueWithNull = 3142,
    RealIsTrueWithNull = 3143,
    DecimalIsTrueWithNull = 3144,
    InInt = 4001,
    InReal = 4002,
    InDecimal = 4003,
    InString = 4004,
    InTime = 4005,
    InDuration = 4006,
    IfNullInt = 4101,
    IfNullReal = 4102,
    IfNullDecimal = 4103,
    IfNullString = 4104,
    IfNullTime = 4105,
    IfNullDuration = 4106,
    IfInt = 4107,
    IfReal = 4108,
    IfDecimal = 4109,
    IfString = 4110,
    IfTime = 4111,
    IfDuration = 4112,
    CoalesceInt = 4201,
    CoalesceReal = 4202,
    CoalesceDecimal = 4203,
    CoalesceString = 4204,
    CoalesceTime = 4205,
    CoalesceDuration = 4206,
    CaseWhenInt = 4208,
    CaseWhenReal = 4209,
    CaseWhenDecimal = 4210,
    CaseWhenString = 4211,
    CaseWhenTime = 4212,
    CaseWhenDuration = 4213,
    LikeSig = 4310,
    DateDiff = 6003,
    Date = 6012,
    Hour = 6013,
    Minute = 6014,
    Second = 6015,
    MicroSecond = 6016,
    Month = 6017,
    DayOfMonth = 6022,
    DayOfWeek = 6023,
    DayOfYear = 6024,
    Year = 6029,
    CharLengthUTF8 = 7005,
    Concat = 7006,
    LTrim = 7026,
    Length = 7029,
    RTrim = 7042,
    Replace = 7044,
    Substring2ArgsUTF8 = 7053,
    Substring3ArgsUTF8 = 7054,
}
