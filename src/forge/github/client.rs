//! What all calls share: paging, waiting out a rate limit, and asking only for what has changed.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::failure;
use super::gh::{GRAPHQL, Gh, Request};
use super::response::Response;
use crate::forge::web::{encode, wait};
use crate::sys::error::{Error, Kind, Result};

const PAGE_SIZE: usize = 100;
/// It only ends paging that goes round in a circle.
const MOST_PAGES: usize = 1000;
/// For all the rate limits that one request meets.
const LONGEST_WAIT: Duration = Duration::from_secs(65);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const NOT_MODIFIED: u16 = 304;

pub struct Client {
    gh: Gh,
    /// By path. An answer that has not changed costs nothing of the rate limit, which a watch would soon use up.
    earlier: Mutex<BTreeMap<String, Response>>,
}

/// One page of a list in GraphQL.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection<T> {
    nodes: Vec<Option<T>>,
    page_info: PageInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl Client {
    pub fn new(gh: Gh) -> Self {
        Self { gh, earlier: Mutex::default() }
    }

    pub fn send(&self, request: &Request) -> Result<Response> {
        let response = self.exchange(request)?;
        self.accept(request, response)
    }

    /// `None` for an answer with one of these statuses. A rate limit is never taken for such an answer.
    pub fn send_unless(&self, request: &Request, statuses: &[u16]) -> Result<Option<Response>> {
        let response = self.exchange(request)?;
        match self.accept(request, response.clone()) {
            Err(err) if err.kind == Kind::ForgeRefused && statuses.contains(&response.status) => Ok(None),
            result => result.map(Some),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: String) -> Result<T> {
        self.send(&Request::get(path))?.json()
    }

    pub fn list<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<Vec<T>> {
        self.list_in(path, query, |page: Vec<T>| page)
    }

    /// For a list whose pages are objects.
    pub fn list_in<Page: DeserializeOwned, T>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        items_of: impl Fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let filters: String = query.iter().map(|(name, value)| format!("{name}={}&", encode(value))).collect();
        let mut query = format!("{filters}per_page={PAGE_SIZE}");
        let mut items = Vec::new();
        for _ in 0..MOST_PAGES {
            let request = Request::get(format!("{path}?{query}"));
            let response = self.send(&request)?;
            let page = items_of(response.json()?);
            // A full page stays unchanged when another is added after it, so its link must be asked for each time.
            if page.len() >= PAGE_SIZE {
                locked(&self.earlier).remove(&request.path);
            }
            items.extend(page);
            match response.query_of_next_page() {
                Some(next) => query = next,
                None => return Ok(items),
            }
        }
        Err(self.endless_list())
    }

    pub fn query<T: DeserializeOwned>(&self, query: &str, variables: Value) -> Result<T> {
        #[derive(Deserialize)]
        struct Answer<T> {
            data: T,
        }
        let request = Request::post(GRAPHQL.to_owned(), json!({"query": query, "variables": variables}));
        Ok(self.send(&request)?.json::<Answer<T>>()?.data)
    }

    /// All nodes of a list that a pull request has in GraphQL, each with these fields.
    pub fn list_of_pull_request<T: DeserializeOwned>(
        &self,
        repository: &super::Repository,
        number: u64,
        list: &str,
        fields: &str,
    ) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Parent<T> {
            child: T,
        }
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!, $after: String) {{
               child: repository(owner: $owner, name: $name) {{
                 child: pullRequest(number: $number) {{
                   child: {list}(first: {PAGE_SIZE}, after: $after) {{
                     nodes {{ {fields} }}
                     pageInfo {{ hasNextPage endCursor }}
                   }}
                 }}
               }}
             }}"
        );
        let mut variables = json!({"owner": repository.owner, "name": repository.name, "number": number});
        let mut nodes = Vec::new();
        for _ in 0..MOST_PAGES {
            let answer: Parent<Parent<Parent<Connection<T>>>> = self.query(&query, variables.clone())?;
            let page = answer.child.child.child;
            nodes.extend(page.nodes.into_iter().flatten());
            if !page.page_info.has_next_page {
                return Ok(nodes);
            }
            variables["after"] = page.page_info.end_cursor.into();
        }
        Err(self.endless_list())
    }

    fn accept(&self, request: &Request, response: Response) -> Result<Response> {
        if failure::is_failure(request, &response) {
            return Err(failure::error(&self.gh, request, &response));
        }
        Ok(response)
    }

    /// A write that met a rate limit was not made, so it can be sent again. One that met a 502 may have been made.
    fn exchange(&self, request: &Request) -> Result<Response> {
        let mut time_left = LONGEST_WAIT;
        let mut may_repeat = request.only_reads();
        loop {
            let response = self.send_if_changed(request)?;
            if !failure::is_failure(request, &response) {
                return Ok(response);
            }
            if let Some(pause) = failure::rate_limit(&response) {
                let pause = pause.max(SHORTEST_PAUSE);
                time_left = time_left.checked_sub(pause).ok_or_else(|| failure::rate_limited(&self.gh, pause))?;
                wait(pause)?;
            } else if response.status >= 500 && may_repeat {
                may_repeat = false;
                wait(SHORTEST_PAUSE)?;
            } else {
                return Ok(response);
            }
        }
    }

    fn send_if_changed(&self, request: &Request) -> Result<Response> {
        if !request.is_worth_keeping() {
            return self.gh.send(request, None);
        }
        let earlier = locked(&self.earlier).get(&request.path).cloned();
        let response = self.gh.send(request, earlier.as_ref().and_then(|earlier| earlier.header("etag")))?;
        if let Some(earlier) = earlier.filter(|_| response.status == NOT_MODIFIED) {
            return Ok(earlier);
        }
        if response.is_success() {
            locked(&self.earlier).insert(request.path.clone(), response.clone());
        }
        Ok(response)
    }

    fn endless_list(&self) -> Error {
        self.gh.unreachable(&format!("a list did not end after {MOST_PAGES} pages"))
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
