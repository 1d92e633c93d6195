//! All that follows a push: the status, the pull request with its text, and the replies.

use super::Publication;
use crate::forge::{CheckState, Edit, Proposal, PullState, Status};
use crate::ops::pull_requests::description::{self, Description};
use crate::ops::pull_requests::stack::seal_of;
use crate::ops::pull_requests::visit::pull_request_of;
use crate::ops::pull_requests::{Change, STATUS, Sent, comments};
use crate::store::Package;
use crate::sys::error::Result;

impl Publication<'_, '_> {
    /// It is stored as done only at the end, so a kill repeats it.
    pub(super) fn present(mut self, base: &str, description: &Description) -> Result<()> {
        let context = self.visit.context;
        if self.submission.described != description.digest {
            if self.update_pull_request(base, description)? != PullState::Open {
                return Ok(());
            }
            self.visit.delete_own_bases(&self.submission, Some(base))?;
            base.clone_into(&mut self.submission.base);
            self.submission.described.clone_from(&description.digest);
            let uids = self.members.iter().map(|member| member.record.uid.clone());
            self.submission.seals = uids.zip(self.seals()?).collect();
            self.save()?;
        }
        if self.change != Change::Nothing {
            let place = self.submission.url.as_ref().unwrap_or(&self.submission.branch);
            for member in &self.members {
                context.store.log_event(&member.record.uid, &format!("submitted: {place}"), None)?;
            }
        }
        let text = match self.submission.url {
            Some(_) => None,
            None => Some((description.title.clone(), description.body(self.visit, &self.members, None)?)),
        };
        let ids = self.members.iter().map(Package::id).collect();
        let remote = self.visit.site.own.name.clone();
        (self.visit.forge.on_sent)(&Sent {
            ids,
            remote,
            submission: self.submission.clone(),
            change: self.change,
            text,
        });
        comments::reply(self.visit, &self.submission, &mut self.members)
    }

    /// Returns the state that it was found in.
    fn update_pull_request(&mut self, base: &str, description: &Description) -> Result<PullState> {
        let site = self.visit.site.clone();
        let Some(api) = &site.api else { return Ok(PullState::Open) };
        let status = description::status(self.visit.context, &self.members)?;
        let status = Status { name: STATUS, state: CheckState::Passed, description: &status, url: None };
        api.set_status(&seal_of(self.top())?.commit, &status)?;

        // It is read again, since a person may have edited its text while the gates ran.
        let pull = match pull_request_of(&**api, &self.submission)? {
            Some(pull) => pull,
            None => {
                self.change = Change::Opened;
                let body = description.body(self.visit, &self.members, None)?;
                api.open(&Proposal { branch: &self.submission.branch, base, title: &description.title, body: &body })?
            }
        };
        self.submission.number = Some(pull.number);
        self.submission.url = Some(pull.url.clone());
        self.save()?;
        let body = description.body(self.visit, &self.members, Some(&pull.body))?;
        // A base that a person chose stays until the stack changes.
        let new_base = Some(base).filter(|base| *base != pull.base && *base != self.submission.base);
        let new_body = Some(&*body).filter(|body| *body != pull.body);
        if pull.state == PullState::Open && (new_base.is_some() || new_body.is_some()) {
            api.edit(pull.number, &Edit { base: new_base, body: new_body, ..Edit::default() })?;
            if self.change == Change::Nothing {
                self.change = Change::Edited;
            }
        }
        Ok(pull.state)
    }
}
