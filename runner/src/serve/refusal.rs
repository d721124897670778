//! Every reply other than 200. None can hold a request's text.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use reax_protocol::answer::QuestionFailure;
use reax_protocol::python_json::MAX_DEPTH;
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("bad request: {0}")]
    Malformed(&'static str),
    #[error("bad request: {0} is nested deeper than {MAX_DEPTH} levels or is not valid Unicode")]
    Unencodable(&'static str),
    #[error("unauthorized")]
    Unauthorized,
    #[error("not found")]
    NotFound,
    #[error("{part} is over {limit_bytes} bytes")]
    TooLong {
        part: &'static str,
        limit_bytes: usize,
    },
    #[error("text only")]
    Images,
    #[error(transparent)]
    Question(#[from] QuestionFailure),
    #[error("the computation failed")]
    Compute,
    #[error("warming up")]
    WarmingUp,
    #[error("too many requests are waiting")]
    Busy,
    #[error("the deadline has passed")]
    Late,
}

impl Refusal {
    fn status(self) -> StatusCode {
        use QuestionFailure::{NonFinite, OptionCount, TooLong, Untokenizable};
        match self {
            Self::Malformed(_) | Self::Unencodable(_) | Self::Question(OptionCount) => {
                StatusCode::BAD_REQUEST
            }
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::TooLong { .. } | Self::Images | Self::Question(TooLong | Untokenizable) => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Self::Compute | Self::Question(NonFinite) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::WarmingUp | Self::Busy | Self::Late => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = json!({"message": self.to_string()});
        let body = match self {
            Self::Images => json!({"error": error, "code": "unsupported_images"}),
            _ => json!({"error": error}),
        };
        (self.status(), Json(body)).into_response()
    }
}
